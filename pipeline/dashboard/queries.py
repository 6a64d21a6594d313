"""Runs a dashboard's queries on one snapshot of production, with the filters bound as parameters."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from pipeline import store
from pipeline.dashboard.label_order import in_query_order
from pipeline.dashboard.panels import Dashboard, DashboardSettings, Filter, Panel, load_dashboard
from pipeline.dashboard.results import Result, require_columns, require_one_row_per_mark
from pipeline.definition.settings import Location
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.report.masks import marked_columns
from pipeline.steward.writers import Columns, write_rows
from pipeline.store.production import Production
from pipeline.store.queries.screen import Query, Screen
from pipeline.store.queries.time_limit import reading_within
from pipeline.values import Row, as_text, timestamp_text
from pipeline.wording import shown

Value = str | int
MOST_POINTS = 20_000
# How many rows, or a ranking's labels, are shown until the reader asks for all.
_FOLDED_TO = {"table": 100, "ranking": 20}
# So many times as long may a download take, since it has every row.
_PATIENCE_WITH_FILES = 30
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ \d:.]*")


@dataclass(frozen=True)
class Choices:
    """What a filter offers."""

    names: dict[Value, str] = field(default_factory=dict)
    problem: str = ""


@dataclass(frozen=True)
class Answers:
    settings: DashboardSettings
    chosen: dict[str, Value]
    # 0 if nothing is published, and then there are no results.
    version: int = 0
    published_at: datetime | None = None
    options: dict[str, Choices] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        answered: list[Choices | Result] = [*self.options.values(), *self.results]
        return [part.problem for part in answered if part.problem]


class _Reader:
    def __init__(self, workspace: Workspace, production: Production, dashboard: Dashboard, chosen: dict[str, Value]):
        self.db, self.dashboard, self.chosen = production.db, dashboard, chosen
        self.types = {name: described.type for name, described in dashboard.settings.filters.items()}
        contract = production.contract()
        self.screen = Screen(self.db, contract, marked_columns(workspace, production), dashboard.settings.reveal)
        self.keys = frozenset(name for t in contract.tables.values() for name in (*t.key, *t.referring_columns))

    @contextmanager
    def at(self, location: Location, patience: int = 1) -> Iterator[Query]:
        """The query that stands there. Whatever is wrong with it is told with that file and line."""
        limit = self.dashboard.settings.timeout * patience
        with self.dashboard.blaming(location):
            template = self.dashboard.query(location)
            try:
                with reading_within(self.db, limit):
                    yield self.screen.prepare(template.render, self.types, self.chosen)
            except TimeoutError:
                advice = "Make it quicker, or raise the dashboard's timeout."
                raise Invalid(f"the query was stopped after {limit.total_seconds():g} s. {advice}") from None
            except self.db.ERRORS as error:
                problem = self.db.explain(error)
                advice = self.screen.advice_on(problem, template.text)
                raise Invalid(f"the query failed: {problem}. {advice}".rstrip()) from None

    def options(self, name: str, described: Filter) -> Choices:
        if not isinstance(described.options, str):
            return Choices(dict(described.options or {}))
        try:
            with self.at(("filters", name, "options")) as query:
                rows = [list(map(_plain, record)) for record in query.first(MOST_POINTS)]
        except Invalid as error:
            return Choices(problem=error.message)
        return Choices({row[0]: str(row[-1] or row[0]) for row in rows if row[0] is not None})

    def result(self, name: str, panel: Panel, *, whole: bool) -> Result:
        try:
            return self._result(name, panel, None if whole else _FOLDED_TO.get(panel.kind))
        except Invalid as error:
            return Result(name, panel, problem=error.message)

    def _result(self, name: str, panel: Panel, folded_to: int | None) -> Result:
        limit = MOST_POINTS
        if panel.kind == "figures":
            limit = 1
        elif panel.kind == "table" and folded_to:
            limit = folded_to
        with self.at(("panels", name, "sql")) as query:
            rows = _rows(query, limit + 1)
            require_columns(query.columns, rows, panel.columns, numbers=(*panel.value, *panel.place))
            require_one_row_per_mark(panel, rows)
        kept = _first(panel, rows, folded_to) if folded_to else rows
        return Result(
            name,
            panel,
            query.columns,
            kept[:limit],
            folded=len(kept) < len(rows),
            cut=len(kept) > limit,
            backdrop=self._backdrop(name, panel) if panel.backdrop else [],
            ignores=[other for other in self.chosen if other not in query.filters],
            keys=self.keys,
        )

    def _backdrop(self, name: str, panel: Panel) -> list[Row]:
        with self.at(("panels", name, "backdrop")) as query:
            rows = _rows(query, MOST_POINTS)
            require_columns(query.columns, rows, list(panel.place), numbers=panel.place)
        return rows


def _rows(query: Query, limit: int) -> list[Row]:
    return [dict(zip(query.columns, map(_plain, record), strict=True)) for record in query.first(limit)]


def _first(panel: Panel, rows: list[Row], how_many: int) -> list[Row]:
    """A bar keeps all its series."""
    if not (panel.has_axes and panel.label):
        return rows[:how_many]
    labels = set(in_query_order(rows, panel.label, panel.series)[:how_many])
    return [row for row in rows if row[panel.label] in labels]


def _plain(value: Any) -> Any:
    """The same from both databases."""
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return int(value)
    return timestamp_text(value) if isinstance(value, datetime) else as_text(value)


def _filter_value(name: str, kind: str, text: str) -> Value:
    with suppress(ValueError):
        if kind == "date":
            return date.fromisoformat(text).isoformat()
        if kind == "integer" and abs(int(text)) < 2**63:
            return int(text)
        if kind == "text" and "\0" not in text:
            return text
    raise Invalid(f"The filter {name} is of type {kind}, and {shown(text)} is not.")


def _parse(settings: DashboardSettings, given: Mapping[str, str]) -> dict[str, Value]:
    filters = settings.filters
    return {name: _filter_value(name, filters[name].type, given[name]) for name in filters if given.get(name)}


def answer_dashboard(
    workspace: Workspace, dataset: str, filters: Mapping[str, str], unfolded: Collection[str] = ()
) -> Answers:
    """A query that fails spoils only its own panel or filter. The `unfolded` panels show all their rows."""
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
                reader.result(name, panel, whole=name in unfolded)
                for name, panel in settings.panels.items()
                if chosen.keys() >= set(panel.when) and chosen.keys().isdisjoint(panel.unless)
            ],
        )


def _text_columns(query: Query) -> set[str]:
    """Those with a value that is neither a number nor a time."""
    found = set()
    for batch in query.batches():
        for name, cells in zip(query.columns, zip(*batch, strict=True), strict=True):
            if any(isinstance(cell, str) and not _TIME.fullmatch(cell) for cell in map(_plain, cells)):
                found.add(name)
    return found


def export_panel(workspace: Workspace, dataset: str, name: str, filters: Mapping[str, str], path: Path) -> int:
    """All of a panel's rows, as CSV. Returns how many."""
    dashboard = load_dashboard(workspace, dataset)
    require_known("panel", name, dashboard.settings.panels)
    with store.reading(workspace, dataset) as db:
        reader = _Reader(workspace, Production(db), dashboard, _parse(dashboard.settings, filters))
        with reader.at(("panels", name, "sql"), _PATIENCE_WITH_FILES) as query:
            require_columns(query.columns, [], [], ())
            texts = _text_columns(query)
            # Numbers and times are left for a spreadsheet to read as such.
            columns: Columns = {name: "text" if name in texts else "decimal" for name in query.columns}
            rows = ([as_text(_plain(cell)) for cell in row] for batch in query.batches() for row in batch)
            return write_rows(path, columns, rows, for_spreadsheet=True)
