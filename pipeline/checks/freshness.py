"""Freshness: by a column's newest value, or by how long the source has gone unchanged."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import History
from pipeline.definition.schema import Freshness
from pipeline.definition.tolerances import Strictness
from pipeline.store.state import TableState
from pipeline.wording import duration, moment


def fresh_as_of(settings: Freshness, state: TableState) -> datetime | None:
    return state.newest.get(settings.column) if settings.column else state.changed_at


def staleness(settings: Freshness, state: TableState, now: datetime) -> Strictness | None:
    since = fresh_as_of(settings, state)
    if since and settings.block_after is not None and now - since > settings.block_after:
        return "block"
    if not since or (settings.warn_after is not None and now - since > settings.warn_after):
        return "warn"
    return None


@check(
    History,
    "warn",
    "the data is older than `warn_after`; past `block_after` it blocks",
    "Ask whoever runs the source why it brings nothing newer.",
)
def freshness(table: History) -> Iterator[Measure]:
    # While a source is catching up, its last step tells.
    if not (settings := table.table.freshness) or table.is_catching_up:
        return
    since, severity = fresh_as_of(settings, table.state), staleness(settings, table.state, table.now)
    limit = (settings.block_after if severity == "block" else settings.warn_after) or timedelta()
    if since is None:
        message = summary = f"Freshness cannot be judged, as {settings.column or 'the table'} has no value."
    else:
        what = f"The newest {settings.column} is" if settings.column else "The source's last change is"
        summary = f"{what} {duration(table.now - since)} old, and the limit is {duration(limit)}."
        message = summary if settings.column in table.table.sensitive else f"{summary} It dates from {moment(since)}."
    yield Measure(
        message,
        failed=int(severity is not None),
        checked=1,
        severity="block" if severity == "block" and not table.is_backfill else "warn",
        subject=settings.column or "",
        column=settings.column,
        summary=summary,
        signature=f"{severity} since {since}",
    )


@check(History, "warn", "the table's definition has changed, and older rows have not been read again")
def outdated_rows(table: History) -> Iterator[Measure]:
    if table.state.outdated:
        yield Measure(
            "The table's definition changed, and the rows from before that have not been read again.",
            advice=f"Run `lockgate run {table.dataset.name} --full`.",
        )
