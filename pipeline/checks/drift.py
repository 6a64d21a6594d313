"""Schema drift: is the source's table there, with the columns and types that it had?"""

from collections.abc import Iterator, Mapping

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Opened, SourceColumns
from pipeline.definition.schema import Table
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
        self.missing = [name for name, column in self.expected.items() if name not in always and not column.optional]
        # A renamed column looks like one that went and one that came.
        self.renaming = (
            f"A column may have been renamed. {_adopt(source)} compares the values, and shows what to change."
            if self.added and self.missing
            else ""
        )


@check(SourceColumns, "block", "the source has a column that is not under `expects`", is_tunable=True)
def column_added(source: SourceColumns) -> Iterator[Measure]:
    drift = _Drift(source)
    yield Measure(
        f"The source has a new column: {', '.join(drift.added)}.",
        len(drift.added),
        len(drift.present),
        topic=", ".join(drift.added),
        advice=drift.renaming or f"Accept it with {_adopt(source)}, which shows the edit first.",
        pulls=[pull for pull, columns in source.pulls if columns.keys() - drift.expected.keys()],
    )


@check(SourceColumns, "block", "the source lacks a column that is under `expects`", is_tunable=True)
def column_missing(source: SourceColumns) -> Iterator[Measure]:
    drift = _Drift(source)
    missing = drift.missing
    yield Measure(
        f"The source no longer has the column {', '.join(missing)}.",
        len(missing),
        len(drift.expected),
        topic=", ".join(missing),
        advice=drift.renaming or f"Restore it at the source. If it is gone for good, drop it with {_adopt(source)}.",
        pulls=[pull for pull, columns in source.pulls if set(missing) - columns.keys()],
    )


@check(SourceColumns, "block", "a source column's declared type is not that at the last promotion", is_tunable=True)
def column_retyped(source: SourceColumns) -> Iterator[Measure]:
    present = _Drift(source).present
    retyped = retyped_columns(source.table, present, source.earlier)
    yield Measure(
        " ".join(f"The source's column {name} changed from {was} to {present[name]}." for name, was in retyped.items()),
        len(retyped),
        len(present),
        topic=", ".join(retyped),
        advice=f"If that is intended, accept it with {_adopt(source)}.",
    )


def retyped_columns(table: Table, declared: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Each with the type that it should have. `earlier` has those at the last promotion."""
    usual = {column.name: column.type or earlier.get(column.name) for column in table.source_columns}
    return {name: was for name, kind in declared.items() if kind and (was := usual.get(name)) and was != kind}


def _adopt(source: SourceColumns) -> str:
    return f"`lockgate adopt {source.dataset.name}`"
