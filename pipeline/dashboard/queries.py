"""Runs a dashboard's queries on one snapshot of production, with the filters bound as parameters."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from pipeline import store
from pipeline.dashboard.panels import Dashboard, DashboardSettings, Filter, Panel, load_dashboard
from pipeline.definition.settings import Location
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.report.masks import marked_columns
from pipeline.steward.writers import Columns, write_rows
from pipeline.store.production import Production
from pipeline.store.screen import Query, Screen
from pipeline.values import Row, as_text, timestamp_text
from pipeline.wording import shown, suggestion

Value = str | int
MOST_TABLE_ROWS = 100
MOST_POINTS = 20_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ \d:.]*")


@dataclass(frozen=True)
class Result:
    """A panel with its rows."""

    name: str
    panel: Panel
    columns: list[str]
    rows: list[Row]
    # There are more rows than these.
    cut: bool = False
    backdrop: list[Row] = field(default_factory=list)
    # The filters that are set, and that its query takes no notice of.
    ignores: list[str] = field(default_factory=list)

    @property
    def numeric(self) -> set[str]:
        return {column for row in self.rows for column, value in row.items() if isinstance(value, int | float)}


@dataclass(frozen=True)
class Answers:
    settings: DashboardSettings
    chosen: dict[str, Value]
    # 0 if nothing is published, and then there are no results.
    version: int = 0
    published_at: datetime | None = None
    options: dict[str, dict[Value, str]] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)


class _Reader:
    def __init__(self, workspace: Workspace, production: Production, dashboard: Dashboard, chosen: dict[str, Value]):
        self.db, self.dashboard, self.chosen = production.db, dashboard, chosen
        self.types = {name: described.type for name, described in dashboard.settings.filters.items()}
        hidden = marked_columns(workspace, production)
        self.screen = Screen(self.db, production.contract(), hidden, dashboard.settings.reveal)

    @contextmanager
    def at(self, location: Location) -> Iterator[Query]:
        """The query that stands there. Whatever is wrong with it is told with that file and line."""
        try:
            yield self.screen.prepare(self.dashboard.queries[location].render, self.types, self.chosen)
        except Invalid as error:
            raise self.dashboard.document.invalid(location, error.message) from None
        except self.db.ERRORS as error:
            if not self.db.blames_statement(error):
                raise
            problem = f"the query failed: {self.db.explain(error)}."
            if any(re.search(rf"\b{re.escape(column)}\b", problem, re.IGNORECASE) for column in self.screen.hidden):
                problem += " A dashboard cannot read sensitive columns."
            elif self.screen.hidden and "column" in problem:
                problem += " A view that reads sensitive columns has only those listed under reveal."
            raise self.dashboard.document.invalid(location, problem) from None

    def rows(self, query: Query, limit: int) -> list[Row]:
        return [dict(zip(query.columns, map(_plain, record), strict=True)) for record in query.first(limit)]

    def options(self, name: str, described: Filter) -> dict[Value, str]:
        if not isinstance(described.options, str):
            return dict(described.options or {})
        with self.at(("filters", name, "options")) as query:
            rows = [list(row.values()) for row in self.rows(query, MOST_POINTS)]
        return {row[0]: str(row[-1] or row[0]) for row in rows if row[0] is not None}

    def result(self, name: str, panel: Panel) -> Result:
        limit = MOST_TABLE_ROWS if panel.kind == "table" else MOST_POINTS
        with self.at(("panels", name, "sql")) as query:
            rows = self.rows(query, limit + 1)
            place = ("latitude", "longitude") if panel.kind == "map" else ()
            _require_columns(query, rows, panel.columns, numbers=(*panel.value, *place))
        filters = self.dashboard.settings.filters
        ignores = [other for other in self.chosen if other not in query.filters and not filters[other].local]
        result = Result(name, panel, query.columns, rows[:limit], cut=len(rows) > limit, ignores=ignores)
        if not panel.backdrop:
            return result
        with self.at(("panels", name, "backdrop")) as query:
            rows = self.rows(query, MOST_POINTS)
            _require_columns(query, rows, list(place), numbers=place)
        return replace(result, backdrop=rows)


def _require_columns(query: Query, rows: list[Row], needed: list[str], numbers: tuple[str, ...]) -> None:
    for column in needed:
        if column not in query.columns:
            raise Invalid(f"the query gives no column {column}. {suggestion(column, query.columns)}")
    for column in numbers:
        if any(isinstance(row[column], str) for row in rows):
            raise Invalid(f"the column {column} must hold numbers.")


def _plain(value: Any) -> Any:
    """The same from both databases."""
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return int(value)
    return timestamp_text(value) if isinstance(value, datetime) else as_text(value)


def _parse(settings: DashboardSettings, given: Mapping[str, str]) -> dict[str, Value]:
    chosen: dict[str, Value] = {}
    for name, described in settings.filters.items():
        if text := given.get(name):
            try:
                chosen[name] = int(text) if described.type == "integer" else text
                if described.type == "date":
                    chosen[name] = date.fromisoformat(text).isoformat()
                if "\0" in text or (described.type == "integer" and abs(int(text)) >= 2**63):
                    raise ValueError
            except ValueError:
                raise Invalid(f"The filter {name} is of type {described.type}, and {shown(text)} is not.") from None
    return chosen


def answer_dashboard(workspace: Workspace, dataset: str, filters: Mapping[str, str]) -> Answers:
    dashboard = load_dashboard(workspace, dataset)
    settings = dashboard.settings
    chosen = _parse(settings, filters)
    with store.reading(workspace, dataset) as db:
        production = Production(db)
        if not (promotion := production.last_promotion()):
            return Answers(settings, chosen)
        reader = _Reader(workspace, production, dashboard, chosen)
        return Answers(
            settings,
            chosen,
            version=production.state().version,
            published_at=promotion[1],
            options={name: reader.options(name, described) for name, described in settings.filters.items()},
            results=[
                reader.result(name, panel)
                for name, panel in settings.panels.items()
                if chosen.keys() >= set(panel.when) and chosen.keys().isdisjoint(panel.unless)
            ],
        )


def export_panel(workspace: Workspace, dataset: str, name: str, filters: Mapping[str, str], path: Path) -> int:
    """All of a panel's rows, as CSV. Returns how many."""
    dashboard = load_dashboard(workspace, dataset)
    require_known("panel", name, dashboard.settings.panels)
    with store.reading(workspace, dataset) as db:
        reader = _Reader(workspace, Production(db), dashboard, _parse(dashboard.settings, filters))
        with reader.at(("panels", name, "sql")) as query:
            texts = {
                name
                for batch in query.batches()
                for name, cells in zip(query.columns, zip(*batch, strict=True), strict=True)
                if any(isinstance(cell, str) and not _TIME.fullmatch(cell) for cell in map(_plain, cells))
            }
            # Numbers and times are left for a spreadsheet to read as such.
            columns: Columns = {name: "text" if name in texts else "decimal" for name in query.columns}
            rows = ([as_text(_plain(cell)) for cell in row] for batch in query.batches() for row in batch)
            return write_rows(path, columns, rows, for_spreadsheet=True)
