"""Reads DataSF's incident reports in windows of report time. A range of days is half open, and Pacific."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.sources.feed import Failure, Feed, Records, Window

PACIFIC = ZoneInfo("America/Los_Angeles")
FIRST_DAY = date(2018, 1, 1)
DAY = timedelta(days=1)
# The days that every run reads again, today included.
TRAILING = timedelta(days=42)
# What a run reads at most.
STEP = timedelta(days=63)
BACKFILL_STEP = timedelta(days=91)
ATTEMPTS = 3
# Asked for by name: answers leave out empty fields, so a dropped column would otherwise pass for missing values.
COLUMNS = (
    "row_id,incident_id,incident_number,cad_number,incident_datetime,report_datetime,report_type_code,"
    "report_type_description,filed_online,incident_code,incident_category,incident_subcategory,incident_description,"
    "resolution,police_district,intersection,cnn,analysis_neighborhood,supervisor_district,latitude,longitude"
)

Days = tuple[date, date]
Row = dict[str, Any]


def pull(feed: Feed) -> Iterator[Records]:
    tomorrow = feed.now.astimezone(PACIFIC).date() + DAY
    ranges = _backfill(feed, feed.since, tomorrow) if feed.since else _daily(feed, tomorrow)
    for days in ranges:
        yield Records(_reconciled(feed, days), window=_window(days))


def _backfill(feed: Feed, since: date, tomorrow: date) -> list[Days]:
    start, last = _saved(feed, "next") or max(since, FIRST_DAY), min(feed.until or tomorrow, tomorrow)
    if start >= last:
        raise Failure(f"it has reports only from {FIRST_DAY} to {tomorrow - DAY}", "Choose days within that range.")
    end = min(start + BACKFILL_STEP, last)
    feed.cursor["next"], feed.more = str(end), end < last
    return [(start, end)]


def _daily(feed: Feed, tomorrow: date) -> list[Days]:
    trailing = tomorrow - TRAILING
    start = min(_saved(feed, "next") or _first_start(feed, trailing), trailing)
    end = min(start + STEP, tomorrow)
    feed.more = end < tomorrow
    # Tomorrow's window starts here. If days are missed, it still does, so that their late reports are not.
    feed.cursor["next"] = str(min(end, trailing + DAY))
    return [(start, end), *_older_slice(feed, before=start, length=STEP - (end - start))]


def _first_start(feed: Feed, trailing: date) -> date:
    """Where to start without a cursor."""
    if not (loaded := _loaded(feed, (FIRST_DAY, trailing + DAY))):
        return trailing
    if feed.full:
        return loaded[0]
    if loaded[1] < trailing:
        feed.warnings.append(
            f"No reports are loaded from {loaded[1]} to {trailing - DAY}."
            f" To load them, run with --since {loaded[1] - DAY} --until {trailing}."
        )
    return trailing


def _older_slice(feed: Feed, before: date, length: timedelta) -> list[Days]:
    """The next days in a rotation through what is loaded, so that a report sealed years later goes too."""
    if not length:
        return []
    ahead = _loaded(feed, (_saved(feed, "older") or FIRST_DAY, before)) or _loaded(feed, (FIRST_DAY, before))
    # Cut to the last loaded day, or each round would load a little more than was ever asked for.
    days = ahead and _loaded(feed, (ahead[0], min(ahead[0] + length, before)))
    if not ahead or not days:
        return []
    # Turn round here: tomorrow one more day is old, and the rotation would follow the window for ever.
    feed.cursor["older"] = str(days[1] if days[1] < ahead[1] else FIRST_DAY)
    return [days]


def _saved(feed: Feed, name: str) -> date | None:
    return date.fromisoformat(feed.cursor[name]) if name in feed.cursor else None


def _window(days: Days) -> Window:
    start, end = (datetime.combine(day, time(), PACIFIC) for day in days)
    return Window("report_datetime", start, end)


def _loaded(feed: Feed, days: Days) -> Days | None:
    """These days, without those at either end that have no published report."""
    if not (times := feed.published("crimes", _window(days))):
        return None
    first, last = (moment.astimezone(PACIFIC).date() for moment in times)
    return first, last + DAY


def _reconciled(feed: Feed, days: Days) -> list[Row]:
    """All of the days' rows. One that was missed would be deleted, so they must match the service's own count."""
    where = f"report_datetime >= '{days[0]}T00:00:00' AND report_datetime < '{days[1]}T00:00:00'"
    span = f"{days[0]} to {days[1] - DAY}"
    for _ in range(ATTEMPTS):
        feed.progress(f"reading the reports of {span}")
        counted = int(_ask(feed, {"$select": "count(*) AS n", "$where": where})[0]["n"])
        rows = _pages(feed, where, counted)
        if rows is not None and len(rows) == counted:
            return rows
    problem = "its pages do not join up" if rows is None else f"it counts {counted:,} rows, but sent {len(rows):,}"
    raise Failure(
        f"for {span} {problem} ({ATTEMPTS} attempts)",
        "DataSF may be updating the dataset, which it does each day by 10:00 Pacific time. The next run tries again.",
    )


def _pages(feed: Feed, where: str, counted: int) -> list[Row] | None:
    """None if the rows moved meanwhile."""
    size = max(int(feed.settings["page_rows"]), 2)
    query = {"$select": COLUMNS, "$where": where, "$order": "report_datetime,row_id", "$limit": size}
    rows: list[Row] = []
    while True:
        # Pages overlap by a row. A removal and an addition between two pages would skip a row and keep the count.
        overlap = rows[-1:]
        page = _ask(feed, query | {"$offset": len(rows) - len(overlap)})
        if page[: len(overlap)] != overlap:
            return None
        rows += page[len(overlap) :]
        if page == overlap or len(rows) > counted or (len(rows) == counted and len(page) < size):
            return rows


def _ask(feed: Feed, query: dict[str, object]) -> list[Row]:
    answer = feed.http.get(f"{feed.url}.json", query).json
    if not isinstance(answer, list):
        raise Failure("its answer is not a list of rows", "SFPD_URL must be the resource's URL without its suffix.")
    return answer
