"""The pages with pictures: the dashboard, trends and the dictionary."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Blueprint, Response, request

from pipeline.console import trend_panels
from pipeline.console.diagram import lineage, references
from pipeline.console.page import download, page, workspace
from pipeline.console.templating import link
from pipeline.dashboard.charts import figure, off_the_line
from pipeline.dashboard.maps import off_the_map
from pipeline.dashboard.panels import has_dashboard
from pipeline.dashboard.queries import Answers, answer_dashboard, export_panel
from pipeline.dashboard.results import Result
from pipeline.steward.column_history import column_history
from pipeline.steward.dictionary import dictionary
from pipeline.steward.trends import trends

pages = Blueprint("analyst", __name__)


@pages.get("/datasets/<dataset>/dashboard")
def dashboard(dataset: str) -> str:
    if not has_dashboard(workspace(), dataset):
        return page("dashboard.html", answers=None)
    unfolded = request.args.get("_all", "").split()
    answers = answer_dashboard(workspace(), dataset, request.args, unfolded)
    return page(
        "dashboard.html",
        answers=answers,
        unfolded=unfolded,
        figure=figure,
        off_the_line=off_the_line,
        off_the_map=off_the_map,
        linker_of=lambda result: partial(_refined, dataset, answers, result),
    )


def _refined(dataset: str, answers: Answers, result: Result, changes: Mapping[str, Any]) -> str:
    """The dashboard's address after a click in a panel. The filters that its rows have passed cannot conflict."""
    cleared = {
        other: None for name in changes for other in answers.settings.filters[name].clears if other in result.ignores
    }
    return link(dataset, "dashboard", **{**answers.chosen, **cleared, **changes})


@pages.get("/datasets/<dataset>/dashboard/<panel>.csv")
def panel_file(dataset: str, panel: str) -> Response:
    return download(f"{dataset}-{panel}.csv", partial(export_panel, workspace(), dataset, panel, request.args))


@pages.get("/datasets/<dataset>/trends")
def over_time(dataset: str) -> str:
    table, column = request.args.get("table") or None, request.args.get("column")
    found = trends(workspace(), dataset, table)
    history = column_history(workspace(), dataset, table, column) if table and column else None
    results = trend_panels.of_column(history) if history else trend_panels.of_tables(found, table)
    return page("trends.html", found=found, table=table, history=history, results=results, figure=figure)


@pages.get("/datasets/<dataset>/dictionary")
def described(dataset: str) -> str:
    found = dictionary(workspace(), dataset)
    return page("dictionary.html", found=found, lineage=lineage(found), references=references(found))
