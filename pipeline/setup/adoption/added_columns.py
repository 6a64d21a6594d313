"""The edit for columns that a source has gained."""

from collections.abc import Collection, Sequence

from pipeline.definition.schema import SourceColumn
from pipeline.setup.adoption.drifted_table import DriftedTable
from pipeline.setup.adoption.pending_edit import Addition
from pipeline.setup.column_profile import ColumnProfile
from pipeline.setup.names import distinct
from pipeline.setup.proposal import column_settings


def add_columns(table: DriftedTable, added: Sequence[str], skipped: Collection[str], dropped: Sequence[str]) -> None:
    clean, delivery = table.settings.clean, table.delivery
    published = table.profiled([] if clean else [name for name in added if name not in skipped])
    table.note_doubts(published)
    copies = table.comparison.copies_of_sensitive(list(published)) if published else {}
    names = distinct((column.name for column in published.values()), {name.lower() for name in table.settings.columns})
    for column, name in zip(published.values(), names, strict=True):
        column.name = name
    for origin in added:
        is_sparse = delivery.may_omit_nulls and None in delivery.sampled(origin)
        optional = table.rereads_files or is_sparse or not delivery.always_has(origin)
        table.expects[origin] = SourceColumn(name=origin, optional=optional)
        if clean:
            table.say(
                f"{origin} is accepted, and not published. To publish it, an engineer has {clean} return it, and adds"
                " it to the table's columns."
            )
            continue
        table.edit.account.additions.append(Addition(name=f"{table.name}.{origin}", is_taken=origin in published))
        if origin in published:
            why = _why_sensitive(table, published[origin], copies.get(origin), dropped)
            _publish(table, published[origin], why, optional=optional)
        else:
            table.say(f"{origin} is accepted, and not published.")


def _why_sensitive(table: DriftedTable, column: ColumnProfile, copied: str | None, dropped: Sequence[str]) -> str:
    if copied:
        return f"it has the values of {copied}"
    for name in sorted(table.settings.sensitive):
        if table.settings.inputs.get(name) in dropped or f"_{name.lower()}_" in f"_{column.name}_":
            return f"it may be made from {name}"
    return "it looks like personal data" if column.sensitive else ""


def _publish(table: DriftedTable, column: ColumnProfile, why_sensitive: str, *, optional: bool) -> None:
    settings = column_settings(column, loose_name=False, timezone=table.timezone)
    table.edit.set(
        table.name, column.name, settings | {"sensitive": bool(why_sensitive) or None, "optional": optional or None}
    )
    marked = f", and marked sensitive since {why_sensitive}" if why_sensitive else ""
    table.say(f"{column.name} is added as {column.type}{marked}.")
    if "timezone" in settings and not table.timezone:
        table.note(f"those times in {column.name} that have no offset are taken as UTC.")
