"""The pages with pictures: the dashboard, trends and the dictionary."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Blueprint, Response, request

from pipeline.console.diagram import lineage, references
from pipeline.console.page import download, page, workspace
from pipeline.console.templating import link
from pipeline.dashboard.charts import figure
from pipeline.dashboard.panels import Panel, has_dashboard
from pipeline.dashboard.queries import Answers, Result, answer_dashboard, export_panel
from pipeline.steward.dictionary import dictionary
from pipeline.steward.trends import Trends, trends
from pipeline.values import Row

pages = Blueprint("analyst", __name__)
_MOST_LINES = 6
_FATES = {
    "unchanged": "#c3ccd3",
    "inserted": "#4aa872",
    "updated": "#e8a13a",
    "quarantined": "#8d7fd0",
    "duplicate": "#5b6b77",
    "filtered": "#6cc3d5",
}


@pages.get("/datasets/<dataset>/dashboard")
def dashboard(dataset: str) -> str:
    if not has_dashboard(workspace(), dataset):
        return page("dashboard.html", answers=None)
    answers = answer_dashboard(workspace(), dataset, request.args)
    return page("dashboard.html", answers=answers, figure=figure, refined=partial(_refined, dataset, answers))


def _refined(dataset: str, answers: Answers, changes: Mapping[str, Any]) -> str:
    """The dashboard's address with these filters changed."""
    cleared = {other: None for name in changes for other in answers.settings.filters[name].clears}
    return link(dataset, "dashboard", **{**answers.chosen, **cleared, **changes})


@pages.get("/datasets/<dataset>/dashboard/<panel>.csv")
def panel_file(dataset: str, panel: str) -> Response:
    return download(f"{dataset}-{panel}.csv", partial(export_panel, workspace(), dataset, panel, request.args))


@pages.get("/datasets/<dataset>/trends")
def over_time(dataset: str) -> str:
    table = request.args.get("table") or None
    found = trends(workspace(), dataset, table)
    return page("trends.html", found=found, table=table, results=_trend_panels(found, table), figure=figure)


def _trend_panels(found: Trends, table: str | None) -> list[Result]:
    def panel(name: str, rows: list[Row], **settings: Any) -> Result:
        return Result(name, Panel(sql="", **settings), [], rows)

    runs, versions = found.runs, found.versions
    worst: dict[str, float] = {}
    for name, share in (item for shares in found.missing.values() for item in shares.items()):
        worst[name] = max(share, worst.get(name, 0))
    named = sorted(filter(worst.get, worst), key=lambda name: -worst[name])[:_MOST_LINES]
    missing = [
        {"version": f"v{version}", "name": name, "percent_empty": 100 * shares[name]}
        for version, shares in found.missing.items()
        for name in named
        if name in shares
    ]
    gaps = f"Percent of published cells that are empty, in the {'columns' if table else 'tables'} with most."
    by_run, by_version = {"kind": "bar", "label": "run"}, {"kind": "line", "label": "version"}
    return [
        panel("volume", runs, title="Rows read, and what became of them", value=list(_FATES), colors=_FATES, **by_run),
        panel("rows", versions, title="Published rows", value="rows", width="half", **by_version),
        panel("quarantine", versions, title="Rows in quarantine", value="quarantined", width="half", **by_version),
        panel(
            "missing", missing, title="Missing values", note=gaps, value="percent_empty", series="name", **by_version
        ),
    ]


@pages.get("/datasets/<dataset>/dictionary")
def described(dataset: str) -> str:
    found = dictionary(workspace(), dataset)
    return page("dictionary.html", found=found, lineage=lineage(found), references=references(found))
