"""A panel's rows as a Plotly figure. `charts.js` adds the look that all figures share."""

import html
import re
from collections.abc import Callable
from typing import Any

from pipeline.dashboard.maps import draw_map
from pipeline.dashboard.queries import Result
from pipeline.dashboard.traces import Linker, Spec, as_label, hover_text, split, target
from pipeline.values import Row
from pipeline.wording import number

_SHADES = [[0, "#f1f8f9"], [0.6, "#8fc6ce"], [0.8, "#2a8494"], [1, "#10505d"]]
_LONGEST_TICK = 28
_MOST_WRITTEN_CELLS = 130


def _categories(result: Result, column: str | None) -> list[str]:
    return list(dict.fromkeys(as_label(row[column or ""]) for row in result.rows))


def _axes_chart(result: Result, linker: Linker | None) -> Spec:
    panel, label, traces = result.panel, result.panel.label or "", []
    categories, sideways = _categories(result, label), panel.kind == "ranking"
    along, across = "yx" if sideways else "xy"
    series = split(result)
    for n, (name, colour, value, rows) in enumerate(series):
        figures = [row[value or ""] for row in rows]
        trace: Spec = {
            "name": name,
            along: [as_label(row[label]) for row in rows],
            across: figures,
            "hovertext": [hover_text(result, row, value or "") for row in rows],
            "customdata": [target(result, row, linker) for row in rows],
            "marker": {"color": colour},
        }
        if panel.kind == "line":
            trace |= {"type": "scatter", "mode": "lines+markers" if len(rows) <= 40 else "lines"}
        else:
            trace |= {"type": "bar", "orientation": "h" if sideways else "v"}
        if sideways and len(series) == 1:
            trace |= {"text": list(map(number, figures)), "textposition": "outside", "cliponaxis": False}
        if any(figures) or n == 0 or panel.kind == "line":
            traces.append(trace)
    names: Spec = {"type": "category", "categoryorder": "array", "categoryarray": categories, "showgrid": False}
    numbers: Spec = {"rangemode": "tozero", "tickformat": ",~f"}
    layout: Spec = {"height": 280, "barmode": "relative", "showlegend": bool(panel.series) or len(series) > 1}
    if all(isinstance(figure, int) and abs(figure) < 5 for trace in traces for figure in trace[across]):
        numbers["dtick"] = 1  # There are no half rows.
    if sideways:
        names |= {"autorange": "reversed", "tickvals": categories, "ticktext": list(map(_shortened, categories))}
        numbers["visible"] = len(series) > 1
        layout |= {"height": 20 + 26 * len(categories) + 50 * (len(series) > 1), "margin": {"r": 56, "b": 4, "t": 4}}
    elif all(re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", category) for category in categories):
        names = {"type": "date" if len(categories) > 2 else "category", "showgrid": False}
    else:
        names["nticks"] = 14
    return {"data": traces, "layout": layout | {f"{along}axis": names, f"{across}axis": numbers}}


def _shortened(escaped: str) -> str:
    text = html.unescape(escaped)
    return as_label(text[: _LONGEST_TICK - 1] + "…") if len(text) > _LONGEST_TICK else escaped


def _heatmap(result: Result, linker: Linker | None) -> Spec:
    panel, value = result.panel, result.panel.value[0]
    columns, lines = _categories(result, panel.label), _categories(result, panel.series)
    cells = {(as_label(row[panel.series or ""]), as_label(row[panel.label or ""])): row for row in result.rows}
    if all(isinstance(row[panel.label or ""], int | float) for row in result.rows):
        columns.sort(key=float)  # The first line may lack some.

    def grid(content: Callable[[Row], Any]) -> list[list[Any]]:
        return [[content(cells[y, x]) if (y, x) in cells else None for x in columns] for y in lines]

    trace = {
        "type": "heatmap",
        "x": columns,
        "y": lines,
        "z": grid(lambda row: row[value]),
        "hovertext": grid(lambda row: hover_text(result, row, value)),
        "customdata": grid(lambda row: target(result, row, linker)),
        "colorscale": _SHADES,
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
    }
    if len(columns) <= 13 and len(cells) <= _MOST_WRITTEN_CELLS:
        trace |= {"texttemplate": "%{z:,.3~f}", "showscale": False}
    else:
        trace["colorbar"] = {"thickness": 8, "outlinewidth": 0, "tickformat": ",~f"}
    axis: Spec = {"type": "category", "showgrid": False, "ticks": ""}
    axes = {"xaxis": axis | {"nticks": 14}, "yaxis": axis | {"autorange": "reversed"}}
    return {"data": [trace], "layout": axes | {"height": max(110, 70 + 30 * len(lines))}}


def figure(result: Result, linker: Linker | None = None) -> Spec | None:
    """None if there is nothing to draw."""
    draw = {"map": draw_map, "heatmap": _heatmap}.get(result.panel.kind, _axes_chart)
    return draw(result, linker) if result.rows else None
