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
    for child in tables:
        stated = {name for key in child.declared.references for name in key.columns}
        for column in (column for column in child.profile.columns.values() if column.original not in stated):
            for parent in (table for table in tables if _is_named_after(child, column.name, table)):
                key = ForeignKey((column.original,), parent.stream, (parent.column(parent.key[0]).original,))
                # Only a database's word is taken for a circle.
                closes_circle = parent.name in circles(parents | {child.name: {parent.name}})[child.name]
                if _fits(child, key, parent) and _has_all_parents(child, key, parent) and not closes_circle:
                    _add(child, key, parent, is_enforced=False)
                    parents[child.name].add(parent.name)
                    break


def refer(child: Proposal, key: ForeignKey, *, is_enforced: bool) -> None:
    """Writes it down. The key has the child's columns by their names at the source."""
    pairs = {child.profile.columns[original].name: held for original, held in key.pairs.items()}
    severity: dict[str, Any] = {} if is_enforced else {"severity": "warn"}
    (first, *others), target = pairs, key.parent
    if others or "references" in child.columns[first]:
        columns = list(pairs) if list(pairs) == list(pairs.values()) else pairs
        child.references.append({"columns": columns, "to": target} | severity)
    else:
        target += f".{pairs[first]}"
        child.columns[first]["references"] = {"to": target} | severity if severity else target
    child.decided.append(f"{' with '.join(pairs)} refers to {target}" + ", which only warns" * bool(severity))


def _is_named_after(child: Proposal, column: str, parent: Proposal) -> bool:
    is_telling = parent is not child and len(parent.key) == 1 and parent.key != ["id"]
    return is_telling and [column] != child.key and f"_{column}".endswith(f"_{parent.key[0]}")


def _fits(child: Proposal, key: ForeignKey, parent: Proposal) -> bool:
    own = child.profile.columns
    return sorted(key.parent_columns) == sorted(parent.column(name).original for name in parent.key) and all(
        name in own and own[name].type == parent.profile.columns[held].type for name, held in key.pairs.items()
    )


def _has_all_parents(child: Proposal, key: ForeignKey, parent: Proposal) -> bool:
    named, present = (
        table.profile.compounds.get(columns, ()) if columns[1:] else table.profile.columns[columns[0]].distinct
        for table, columns in ((child, key.columns), (parent, key.parent_columns))
    )
    return bool(np.isin(named, present).all())


def _add(child: Proposal, key: ForeignKey, parent: Proposal, *, is_enforced: bool) -> None:
    """In the order of the parent's key."""
    holding = {parent.profile.columns[held].name: original for original, held in key.pairs.items()}
    refer(
        child, ForeignKey(tuple(holding[n] for n in parent.key), parent.name, (*parent.key,)), is_enforced=is_enforced
    )
    for held, original in holding.items():
        if parent.columns[held].get("sensitive"):
            child.columns[child.profile.columns[original].name]["sensitive"] = True
