"""Schema drift: is the source's table there, with the columns and types that it had?"""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Opened, Phase, SourceColumns
from pipeline.quoting import safe_names
from pipeline.wording import suggestion


@check(Opened, "block", "the source's table is gone", is_tunable=True)
def table_missing(source: Opened) -> Iterator[Measure]:
    table, file = source.table, source.dataset.file
    if source.listed or not source.stream:
        advice = f"Restore it at the source, or correct `from` in {file}. {suggestion(table.stream, source.listed)}"
        yield Measure(
            f"The source {table.source} has no table {table.stream}.", int(not source.stream), 1, advice=advice
        )


@check(Opened, "off", "never: it records that a source had nothing new")
def anything_new(source: Opened) -> Iterator[Measure]:
    if source.stream and source.stream.coverage == "skipped":
        yield Measure(failed=0, checked=0, severity="warn", subject="nothing new")


class _Drift:
    def __init__(self, source: SourceColumns) -> None:
        self.expected = {column.name: column for column in source.table.source_columns}
        always = set.intersection(*(set(columns) for _, columns in source.pulls))
        # The columns of any of the pulls, under names that may be shown.
        self.present = {name: kind for _, columns in source.pulls for name, kind in columns.items()}
        if any(source.dataset.tables[other].sensitive for other in source.dataset.tables_of(source.table.source)):
            self.present = safe_names(self.present, always, {n: not c.optional for n, c in self.expected.items()})
        self.added = [column for column in self.present if column not in self.expected]
        self.absent = [column for column in self.expected if column not in always]
        self.renaming = _how_to_rename(source, self.absent, self.added)


@check(SourceColumns, "block", "the source has a column that is not under `expects`", is_tunable=True)
def column_added(source: SourceColumns) -> Iterator[Measure]:
    drift = _Drift(source)
    yield Measure(
        f"The source has a new column: {', '.join(drift.added)}.",
        len(drift.added),
        len(drift.present),
        topic=", ".join(drift.added),
        advice=drift.renaming + _how_to_add(source, {column: drift.present[column] for column in drift.added}),
        pulls=[pull for pull, columns in source.pulls if columns.keys() - drift.expected.keys()],
    )


@check(SourceColumns, "block", "the source lacks a column that is under `expects`", is_tunable=True)
def column_missing(source: SourceColumns) -> Iterator[Measure]:
    drift = _Drift(source)
    missing = [column for column in drift.absent if not drift.expected[column].optional]
    yield Measure(
        f"The source no longer has the column {', '.join(missing)}.",
        len(missing),
        len(drift.expected),
        topic=", ".join(missing),
        advice=drift.renaming + _how_to_do_without(source, missing),
        pulls=[pull for pull, columns in source.pulls if set(missing) - columns.keys()],
    )


@check(SourceColumns, "block", "a source column's declared type is not that at the last promotion", is_tunable=True)
def column_retyped(source: SourceColumns) -> Iterator[Measure]:
    drift = _Drift(source)
    usual = {column.name: column.type or source.earlier.get(column.name) for column in drift.expected.values()}
    retyped = {name: kind for name, kind in drift.present.items() if kind and usual.get(name) not in (kind, None, "")}
    lines = (
        f"  - {{name: {_yaml(column)}, type: {retyped[column]}}}" if column in retyped else f"  - {_yaml(column)}"
        # A table without that list needs all of it.
        for column in (retyped if source.table.expects else drift.expected)
    )
    yield Measure(
        " ".join(f"The source's column {name} changed from {usual[name]} to {kind}." for name, kind in retyped.items()),
        len(retyped),
        len(drift.present),
        topic=", ".join(retyped),
        advice="\n".join(
            [f"If that is intended, write this under tables.{source.name}.expects in {source.dataset.file}:", *lines]
        ),
    )


def _how_to_rename(source: Phase, absent: list[str], added: list[str]) -> str:
    """It comes before any other advice, since a renamed column looks like one that went and one that came."""
    name, table, file = source.name, source.table, source.dataset.file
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


def _how_to_do_without(source: Phase, missing: list[str]) -> str:
    """Never `optional: true`, under which a run would empty the published column."""
    name, table = source.name, source.table
    is_published = bool(table.clean) or any(origin in missing for origin in table.inputs.values())
    places = [f"tables.{name}.expects"] * bool(table.expects) + [f"tables.{name}.columns"] * is_published
    advice = f"Restore it at the source. If it is gone for good, remove it from {' and '.join(places)}"
    held = " Dropping a published column is held for approval." if is_published else ""
    return f"{advice} in {source.dataset.file}.{held}"


def _how_to_add(source: Phase, added: dict[str, str]) -> str:
    name, table = source.name, source.table
    publish = "\n".join(
        f"  {_yaml(column)}: {kind if kind not in ('', 'other', 'binary') else 'text'}"
        for column, kind in added.items()
    )
    if table.expects is None:
        return f"To publish it, add this under tables.{name}.columns in {source.dataset.file}:\n{publish}"
    accept = "\n".join(f"  - {_yaml(column)}" for column in added)
    return (
        f"To accept it, add this under tables.{name}.expects in {source.dataset.file}:\n{accept}\n"
        f"To publish it too, add this under tables.{name}.columns:\n{publish}"
    )


def _yaml(name: str) -> str:
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else json.dumps(name, ensure_ascii=False)
