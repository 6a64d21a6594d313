"""The charts of the Trends page, as panels like those of a dashboard."""

from collections.abc import Iterable
from typing import Any

from pipeline.dashboard.panels import Panel
from pipeline.dashboard.results import Result
from pipeline.steward.column_history import ColumnHistory
from pipeline.steward.trends import Trends
from pipeline.values import Row

_SPREAD = {"high": "#e8a13a", "median": "#1f7a8c", "low": "#8a97a3"}
_MOST_LINES = 6
_FATES = {
    "unchanged": "#c3ccd3",
    "inserted": "#4aa872",
    "updated": "#e8a13a",
    "quarantined": "#8d7fd0",
    "duplicate": "#5b6b77",
    "filtered": "#6cc3d5",
}


def _panel(name: str, rows: list[Row], **settings: Any) -> Result:
    return Result(name, Panel(sql="", **settings), [], rows)


def _largest(versions: Iterable[dict[str, float]]) -> list[str]:
    """The few names that have had the largest share in any version."""
    most: dict[str, float] = {}
    for name, share in (item for shares in versions for item in shares.items()):
        most[name] = max(share, most.get(name, 0))
    return sorted(filter(most.get, most), key=lambda name: -most[name])[:_MOST_LINES]


def of_tables(found: Trends, table: str | None) -> list[Result]:
    runs, versions = found.runs, found.versions
    named = _largest(found.missing.values())
    missing = [
        {"version": f"v{version}", "name": name, "percent_empty": 100 * shares[name]}
        for version, shares in found.missing.items()
        for name in named
        if name in shares
    ]
    gaps = f"Percent of published cells that are empty, in the {'columns' if table else 'tables'} with most."
    by_run, by_version = {"kind": "bar", "label": "run"}, {"kind": "line", "label": "version"}
    return [
        _panel("volume", runs, title="Rows read, and what became of them", value=list(_FATES), colors=_FATES, **by_run),
        _panel("rows", versions, title="Published rows", value="rows", width="half", **by_version),
        _panel("quarantine", versions, title="Rows in quarantine", value="quarantined", width="half", **by_version),
        _panel(
            "missing", missing, title="Missing values", note=gaps, value="percent_empty", series="name", **by_version
        ),
    ]


def of_column(history: ColumnHistory) -> list[Result]:
    versions = [
        {"version": f"v{version}", "percent_empty": 100 * figures.empty, **figures.model_dump()}
        for version, figures in history.figures.items()
    ]
    named = _largest(figures.labels for figures in history.figures.values())
    # A bar of no height keeps its version on the axis.
    labels = [
        {"version": row["version"], "value": label, "percent_of_rows": 100 * row["labels"].get(label, 0)}
        for label in named
        for row in versions
    ]
    line, panels = {"kind": "line", "label": "version"}, []
    if any(row["median"] is not None for row in versions):
        note = "A tenth of the values lie below Low, half below the median, and a tenth above High."
        panels.append(_panel("spread", versions, title="Values", note=note, value=[*_SPREAD], colors=_SPREAD, **line))
    if labels:
        note = "Percent of the sampled rows. A value is left out where it is not among a version's five commonest."
        bars = {"kind": "bar", "label": "version", "series": "value", "value": "percent_of_rows"}
        panels.append(_panel("labels", labels, title="Commonest values", note=note, **bars))
    half = {"width": "half", **line}
    return [
        *panels,
        _panel("empty", versions, title="Empty", note="Percent of the sampled rows.", value="percent_empty", **half),
        _panel("distinct", versions, title="Different values", note="In the sampled rows.", value="distinct", **half),
    ]
