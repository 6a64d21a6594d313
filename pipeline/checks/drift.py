"""Schema drift: is the source's table there, with the columns and types that it had?"""

import json
import re
from collections.abc import Collection
from difflib import get_close_matches

from pipeline.checks.gate import Gate
from pipeline.wording import suggestion


def check_present(gate: Gate, name: str, found: bool, others: list[str]) -> bool:
    """Returns whether the run can go on without it."""
    table = gate.dataset.tables[name]
    if found and not others:
        return True  # The source has no list of tables to miss one from.
    severity = gate.judge(
        "table_missing",
        name,
        failed=int(not found),
        checked=1,
        message=f"The source {table.source} has no table {table.stream}.",
        advice=f"Restore it at the source, or correct `from` in {gate.dataset.file}."
        f" {suggestion(table.stream, others)}",
    )
    return severity != "block"


def check_columns(
    gate: Gate, name: str, present: dict[str, str], earlier: dict[str, str], always: Collection[str] | None = None
) -> bool:
    """Returns whether the rows can be cleaned.

    `present` and `earlier` map columns to declared types, "" where there is none. Of several pulls or files,
    `present` has the columns of any, and `always` those of all.
    """
    table, file = gate.dataset.tables[name], gate.dataset.file
    expected = {column.name: column for column in table.source_columns}

    added = [column for column in present if column not in expected]
    absent = [column for column in expected if column not in (present if always is None else always)]
    renaming = _how_to_rename(gate, name, absent, added)
    gate.judge(
        "column_added",
        name,
        failed=len(added),
        checked=len(present),
        message=f"The source has a new column: {', '.join(added)}.",
        advice=renaming + _how_to_add(gate, name, {column: present[column] for column in added}),
    )
    missing = [column for column in absent if not expected[column].optional]
    severity = gate.judge(
        "column_missing",
        name,
        failed=len(missing),
        checked=len(expected),
        message=f"The source no longer has the column {', '.join(missing)}.",
        advice=renaming + _how_to_do_without(gate, name, missing),
    )
    usual = {column.name: column.type or earlier.get(column.name) for column in expected.values()}
    retyped = {column: kind for column, kind in present.items() if kind and usual.get(column) not in (kind, None, "")}
    gate.judge(
        "column_retyped",
        name,
        failed=len(retyped),
        checked=len(present),
        message=" ".join(f"The source's column {c} changed from {usual[c]} to {kind}." for c, kind in retyped.items()),
        advice=f"If that is intended, write this under tables.{name}.expects in {file}:\n"
        + "\n".join(
            f"  - {{name: {_yaml(column)}, type: {retyped[column]}}}" if column in retyped else f"  - {_yaml(column)}"
            # A table without that list needs all of it.
            for column in (retyped if table.expects else expected)
        ),
    )
    return severity != "block"


def _how_to_rename(gate: Gate, name: str, absent: list[str], added: list[str]) -> str:
    """It comes before any other advice, since a renamed column looks like one that went and one that came."""
    table, file = gate.dataset.tables[name], gate.dataset.file
    lines = []
    for old in absent if added else ():
        likely = added if len(added) == 1 else get_close_matches(old, added, n=1)
        new = _yaml(likely[0]) if likely else "NEW_NAME"
        steps = [f"put {new} in its place under tables.{name}.expects"] if table.expects else []
        if table.clean:
            steps.append(f"have {table.clean} read {new}")
        else:
            fed = (column for column, origin in table.inputs.items() if origin == old)
            steps += [f"set `from: {new}` under tables.{name}.columns.{column}" for column in fed]
        lines.append(f"If the source renamed {old} to {new}, {' and '.join(steps)}.\n")
    return f"{''.join(lines)}That is all a new name needs in {file}. Otherwise:\n" if lines else ""


def _how_to_do_without(gate: Gate, name: str, missing: list[str]) -> str:
    """Never `optional: true`, under which a run would empty the published column."""
    table = gate.dataset.tables[name]
    is_published = bool(table.clean) or any(origin in missing for origin in table.inputs.values())
    places = [f"tables.{name}.expects"] * bool(table.expects) + [f"tables.{name}.columns"] * is_published
    advice = f"Restore it at the source. If it is gone for good, remove it from {' and '.join(places)}"
    held = " Dropping a published column is held for approval." if is_published else ""
    return f"{advice} in {gate.dataset.file}.{held}"


def _how_to_add(gate: Gate, name: str, added: dict[str, str]) -> str:
    table = gate.dataset.tables[name]
    publish = "\n".join(
        f"  {_yaml(column)}: {kind if kind not in ('', 'other', 'binary') else 'text'}"
        for column, kind in added.items()
    )
    if table.expects is None:
        return f"To publish it, add this under tables.{name}.columns in {gate.dataset.file}:\n{publish}"
    accept = "\n".join(f"  - {_yaml(column)}" for column in added)
    return (
        f"To accept it, add this under tables.{name}.expects in {gate.dataset.file}:\n{accept}\n"
        f"To publish it too, add this under tables.{name}.columns:\n{publish}"
    )


def _yaml(name: str) -> str:
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else json.dumps(name, ensure_ascii=False)
