"""The edit for columns whose declared type has changed, or whose values no longer fit."""

from collections.abc import Mapping

from pipeline.checks.drift import column_retyped, retyped_columns
from pipeline.setup.adoption.comparing import Reading
from pipeline.setup.adoption.dependents import of_one_type, rules_about
from pipeline.setup.adoption.drifted_table import DriftedTable
from pipeline.setup.column_profile import ColumnProfile
from pipeline.values import ColumnType
from pipeline.wording import percent

# With fewer unfit values than these shares, the values are at fault and not the type.
_TO_WIDEN, _TO_TEXT = 0.05, 0.5
_WIDER: dict[ColumnType, tuple[ColumnType, ...]] = {
    "integer": ("decimal", "float"),
    "decimal": ("float",),
    "date": ("local_timestamp", "timestamp"),
    "local_timestamp": ("timestamp",),
}


def _holding_both(old: ColumnType, new: ColumnType) -> ColumnType:
    if old == new or old in _WIDER.get(new, ()):
        return old
    return new if new in _WIDER.get(old, ()) else "text"


def follow_types(table: DriftedTable, names: Mapping[str, str]) -> None:
    """`names` maps the old name of each column that the source still sends to its present one."""
    kinds = {old: table.delivery.newest[name] for old, name in names.items()}
    declared = retyped_columns(table.settings, kinds, table.state.source_types) if table.is_on(column_retyped) else {}
    for old, was in declared.items():
        table.expects[names[old]] = table.expects[names[old]].model_copy(update={"type": kinds[old]})
        table.say(f"the source's {names[old]} is accepted as {kinds[old]}, where it was {was}.")
        if table.settings.clean:
            table.note(f"have an engineer check what {table.settings.clean} makes of {old}.")
    if table.settings.clean:
        return  # The types of its columns follow the function, and not the source.
    unfit = {}
    for column, old in table.settings.inputs.items():
        if old in names and table.settings.columns[column].type != "text":
            reading = table.comparison.reading(names[old], column)
            if old in declared or (reading.unfit_share >= _TO_WIDEN and len(reading.unfit) > 1):
                unfit[column, old] = reading
    seen = table.profiled([names[old] for _, old in unfit])
    for (column, old), reading in unfit.items():
        _follow_values(table, column, reading, seen[names[old]], is_declared=old in declared)


def _follow_values(table: DriftedTable, name: str, reading: Reading, seen: ColumnProfile, *, is_declared: bool) -> None:
    column = table.settings.column_as_cast(name)
    kind = _holding_both(column.type, seen.type) if seen.filled or seen.declared else column.type
    if kind == "text" and not is_declared:
        # A few stray values make `add` take text, and must not stand in the way of a type that suits the rest.
        wider = {other: reading.as_type(other) for other in _WIDER.get(column.type, ())}
        best = min(wider, key=lambda other: len(wider[other].unfit), default=None)
        if best and reading.unfit_share - wider[best].unfit_share >= _TO_WIDEN and wider[best].unfit_share <= _TO_TEXT:
            kind = best
    markers = sorted(seen.markers - set(column.null_markers)) if kind != "text" else []
    is_text = reading.unfit_share > _TO_TEXT and reading.has_other_values
    if kind != column.type and (is_declared or kind != "text" or is_text):
        _change_type(table, name, kind)
        if kind == seen.type:
            table.note_doubts({name: seen})
    elif reading.unfit and not markers:
        table.note(
            f"{percent(reading.unfit_share)} of the values of {name} are not of type {column.type}. Their rows are set"
            " aside, and the type stays."
        )
    if markers:
        table.edit.set(table.name, name, {"null_markers": [*table.settings.columns[name].null_markers, *markers]})
        table.say(f"in {name}, {' and '.join(markers)} will mean no value.")


def _change_type(table: DriftedTable, name: str, kind: ColumnType) -> None:
    settings: dict[str, str | None] = {"type": kind, "format": None}
    if kind == "timestamp":
        settings["timezone"] = table.settings.columns[name].timezone or table.timezone or "UTC"
        table.note(f"the published values of {name}, and any without an offset, are taken as {settings['timezone']}.")
    linked = of_one_type(table.dataset, table.name, name)
    for other, column in linked:
        table.edit.set(other, column, settings)
        for file in rules_about(table.dataset, other, column):
            table.note(f"have an engineer check that {file} suits {column} as {kind}.")
    others = ", ".join(f"{other}.{column}" for other, column in linked[1:])
    too = f", and so does {others}" if others else ""
    table.say(f"{name} changes from {table.settings.columns[name].type} to {kind}{too}.", is_destructive=True)
