"""Freshness: by a column's newest value, or by how long the source has gone unchanged."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pipeline.checks.gate import Gate
from pipeline.definition.schema import Freshness, Table
from pipeline.definition.tolerances import CheckSetting, Strictness
from pipeline.store.database import Database
from pipeline.store.sql_text import quote
from pipeline.store.state import TableState
from pipeline.values import as_utc, timestamp_text
from pipeline.wording import duration, moment


def newest_value(db: Database, rows: str, table: Table, column: str, now: datetime) -> datetime | None:
    """Values far in the future are passed over, or one mistyped year would keep a dead source fresh."""
    select = f"SELECT max({quote(column)}) FROM {rows} AS r"
    plausible = db.value(f"{select} WHERE {quote(column)} <= $1", timestamp_text(now + timedelta(days=1)))
    newest = plausible or db.value(select)
    if not newest:
        return None
    time, settings = datetime.fromisoformat(str(newest)), table.column_as_cast(column)
    if settings.type == "local_timestamp" and settings.timezone:
        time = time.replace(tzinfo=ZoneInfo(settings.timezone))
    return as_utc(time)


def fresh_as_of(settings: Freshness, state: TableState) -> datetime | None:
    return state.newest.get(settings.column) if settings.column else state.changed_at


def staleness(settings: Freshness, state: TableState, now: datetime) -> Strictness | None:
    since = fresh_as_of(settings, state)
    if since and settings.block_after is not None and now - since > settings.block_after:
        return "block"
    if not since or (settings.warn_after is not None and now - since > settings.warn_after):
        return "warn"
    return None


def judge_freshness(
    gate: Gate, name: str, settings: Freshness, state: TableState, now: datetime, *, lenient: bool
) -> None:
    since, severity = fresh_as_of(settings, state), staleness(settings, state, now)
    limit = (settings.block_after if severity == "block" else settings.warn_after) or timedelta()
    if since is None:
        message = summary = f"Freshness cannot be judged, as {settings.column or 'the table'} has no value."
    else:
        what = f"The newest {settings.column} is" if settings.column else "The source's last change is"
        summary = f"{what} {duration(now - since)} old, and the limit is {duration(limit)}."
        message = (
            summary
            if settings.column in gate.dataset.tables[name].sensitive
            else f"{summary} It dates from {moment(since)}."
        )
    gate.judge(
        "freshness",
        name,
        setting=CheckSetting(severity="block" if severity == "block" and not lenient else "warn"),
        subject=settings.column or "",
        failed=int(severity is not None),
        checked=1,
        column=settings.column,
        message=message,
        summary=summary,
        signature=f"{severity} since {since}",
        advice="Ask whoever runs the source why it brings nothing newer.",
    )
