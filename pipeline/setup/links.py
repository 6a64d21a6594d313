"""The references between proposed tables: those that the database declares, and those that names and values suggest."""

from typing import Any

import numpy as np

from pipeline.definition.foreign_keys import ForeignKey, circles
from pipeline.setup.proposal import Proposal


def link(tables: list[Proposal]) -> None:
    parents: dict[str, set[str]] = {table.name: set() for table in tables}
    for child in tables:
        for key in child.declared.references:
            parent = next((table for table in tables if table.stream == key.parent), None)
            if parent and _fits(child, key, parent):
                _add(child, key, parent, is_enforced=_has_all_parents(child, key, parent))
                parents[child.name].add(parent.name)
            else:
                child.undecided.append(
                    f"The reference of {' with '.join(key.columns)} to {key.parent} is not checked: it must lead to the"
                    " key of a table of the dataset, and have that key's types."
                )
    # A column that is named after another table's key, and has only its values, refers to that table too.
    for child in tables:
        stated = {name for key in child.declared.references for name in key.columns}
        for column in (column for column in child.profile.columns.values() if column.original not in stated):
            for parent in (table for table in tables if _is_named_after(child, column.name, table)):
                key = ForeignKey((column.original,), parent.stream, (parent.column(parent.key[0]).original,))
                # Tables refer to each other in a circle only where the database declares it.
                closes_circle = parent.name in circles(parents | {child.name: {parent.name}})[child.name]
                if _fits(child, key, parent) and _has_all_parents(child, key, parent) and not closes_circle:
                    _add(child, key, parent, is_enforced=False)
                    parents[child.name].add(parent.name)
                    break


def refer(child: Proposal, key: ForeignKey, *, is_enforced: bool) -> None:
    """Writes a reference into the child's definition. The key has the child's columns by their names at the source."""
    pairs = {child.profile.columns[original].name: held for original, held in key.pairs.items()}
    severity: dict[str, Any] = {} if is_enforced else {"severity": "warn"}
    first, *others = pairs
    target = key.parent
    if others or "references" in child.columns[first]:
        columns = list(pairs) if list(pairs) == list(pairs.values()) else pairs
        child.references.append({"columns": columns, "to": target} | severity)
    else:
        target += f".{pairs[first]}"
        child.columns[first]["references"] = {"to": target} | severity if severity else target
    decision = f"{' with '.join(pairs)} refers to {target}"
    child.decided.append(decision if is_enforced else f"{decision}, which only warns")


def _is_named_after(child: Proposal, column: str, parent: Proposal) -> bool:
    is_telling = parent is not child and len(parent.key) == 1 and parent.key != ["id"]
    return is_telling and [column] != child.key and f"_{column}".endswith(f"_{parent.key[0]}")


def _fits(child: Proposal, key: ForeignKey, parent: Proposal) -> bool:
    own = child.profile.columns
    return sorted(key.parent_columns) == sorted(parent.column(name).original for name in parent.key) and all(
        name in own and own[name].type == parent.profile.columns[held].type for name, held in key.pairs.items()
    )


def _has_all_parents(child: Proposal, key: ForeignKey, parent: Proposal) -> bool:
    def values(table: Proposal, columns: tuple[str, ...]) -> Any:
        if len(columns) > 1:
            return table.profile.compounds.get(columns, ())
        return table.profile.columns[columns[0]].distinct

    return bool(np.isin(values(child, key.columns), values(parent, key.parent_columns)).all())


def _add(child: Proposal, key: ForeignKey, parent: Proposal, *, is_enforced: bool) -> None:
    """Writes the reference in the order of the parent's key. What refers to a sensitive column is sensitive too."""
    holding = {parent.profile.columns[held].name: original for original, held in key.pairs.items()}
    columns = tuple(holding[name] for name in parent.key)
    refer(child, ForeignKey(columns, parent.name, tuple(parent.key)), is_enforced=is_enforced)
    for held, original in holding.items():
        if parent.columns[held].get("sensitive"):
            child.columns[child.profile.columns[original].name]["sensitive"] = True
