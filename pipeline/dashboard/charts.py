"""A panel's rows as a Plotly figure. `charts.js` adds the look that all figures share."""

import html
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from operator import itemgetter
from typing import Any

from pipeline.dashboard.label_order import in_query_order
from pipeline.dashboard.maps import draw_map
from pipeline.dashboard.results import Result
from pipeline.dashboard.traces import Linker, Spec, as_label, hover_text, series_of, target
from pipeline.values import Row, as_utc

_SHADES = [[0, "#f1f8f9"], [0.6, "#8fc6ce"], [0.8, "#2a8494"], [1, "#10505d"]]
_LONGEST_TICK = 28
_MOST_WRITTEN_CELLS = 130
# About so many fit along a chart of half the width.
_AXIS_LETTERS = 64
_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")


def _categories(result: Result, column: str | None, within: str | None) -> list[str]:
    return list(map(as_label, in_query_order(result.rows, column or "", within)))


def _position(label: Any, *, on_line: bool) -> float | None:
    """Where it lies on a scale, if it does. Bars keep the query's order, unless they are for days or times."""
    if isinstance(label, int | float):
        return label if on_line else None
    text = f"{label}-01" if on_line and re.fullmatch(r"\d{4}-\d\d", str(label)) else str(label)
    with suppress(ValueError):
        return as_utc(datetime.fromisoformat(text)).timestamp() if _TIME.fullmatch(text) else None
    return None


def _scale(result: Result) -> dict[Any, float]:
    """Each label's position, from the least. Empty unless all have one, but a line goes without the empty label."""
    panel = result.panel
    labels = {row[panel.label or ""] for row in result.rows}
    if panel.kind == "line":
        labels.discard(None)
    positions = {}
    for label in labels:
        position = _position(label, on_line=panel.kind == "line")
        if position is None:
            return {}
        positions[label] = position
    is_scale = panel.kind != "ranking" and len(positions) > 1
    return dict(sorted(positions.items(), key=itemgetter(1))) if is_scale else {}


def off_the_line(result: Result) -> str:
    """Names the rows that have no label, and so no place on a line's scale. Empty if there are none."""
    panel = result.panel
    if panel.kind != "line" or not _scale(result):
        return ""
    return result.named([row for row in result.rows if row[panel.label or ""] is None])


def _scale_axis(scale: dict[Any, float], *, on_line: bool) -> Spec:
    """Its ticks are labels that the rows have. Plotly's own would put a Sunday's date under a Friday's bar."""
    axis: Spec = {"type": "date" if isinstance(next(iter(scale)), str) else "linear"}
    if on_line and any(":" in str(label) for label in scale):
        return axis  # Round hours read better than the moments of measuring.
    letters_per_tick = max(len(str(label)) for label in scale) + 2
    room = (max(scale.values()) - min(scale.values())) * letters_per_tick / _AXIS_LETTERS
    ticks: list[Any] = []
    for label, position in scale.items():
        if not ticks or position - scale[ticks[-1]] >= room:
            ticks.append(label)
    return axis | {"tickvals": list(map(as_label, ticks)), "ticktext": list(map(as_label, ticks))}


def _axes_chart(result: Result, linker: Linker | None) -> Spec:
    panel = result.panel
    label, sideways = panel.label or "", panel.kind == "ranking"
    scale = _scale(result)
    categories = list(map(as_label, scale)) or _categories(result, label, panel.series)
    places = {category: place for place, category in enumerate(categories)}
    along, across = ("y", "x") if sideways else ("x", "y")
    series = series_of(result)
    traces = []
    for n, (name, colour, value, unsorted) in enumerate(series):
        placed = (row for row in unsorted if as_label(row[label]) in places)
        rows = sorted(placed, key=lambda row: places[as_label(row[label])])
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
            # Outside a negative bar, the number would run into the label.
            sides = ["auto" if (figure or 0) < 0 else "outside" for figure in figures]
            texts = [result.written(value or "", figure) for figure in figures]
            trace |= {"text": texts, "textposition": sides, "cliponaxis": False}
        if any(figures) or n == 0 or panel.kind == "line":
            traces.append(trace)
    names: Spec = {"type": "category", "categoryorder": "array", "categoryarray": categories}
    numbers: Spec = {"rangemode": "tozero", "tickformat": ",~f"}
    has_legend = bool(panel.series) or len(series) > 1
    layout: Spec = {"height": 280, "barmode": "relative", "showlegend": has_legend}
    if all(isinstance(figure, int) and abs(figure) < 5 for trace in traces for figure in trace[across]):
        numbers["dtick"] = 1  # There are no half rows.
    if sideways:
        names |= {"autorange": "reversed", "tickvals": categories, "ticktext": list(map(_shortened, categories))}
        numbers["visible"] = len(series) > 1
        legend_height = 64 if has_legend else 0
        layout |= {"height": 20 + 26 * len(categories) + legend_height, "margin": {"r": 56, "b": 4, "t": 4}}
    elif scale:
        names = _scale_axis(scale, on_line=panel.kind == "line")
    else:
        names["nticks"] = 14
    return {"data": traces, "layout": layout | {f"{along}axis": names | {"showgrid": False}, f"{across}axis": numbers}}


def _shortened(escaped: str) -> str:
    text = html.unescape(escaped)
    return as_label(text[: _LONGEST_TICK - 1] + "…") if len(text) > _LONGEST_TICK else escaped


def _heatmap(result: Result, linker: Linker | None) -> Spec:
    panel, value = result.panel, result.panel.value[0]
    columns, lines = _categories(result, panel.label, panel.series), _categories(result, panel.series, panel.label)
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
        trace["colorbar"] = {
            "thickness": 8,
            "outlinewidth": 0,
            "tickformat": ",~f",
            "ypad": 0,
            "nticks": 2 + len(lines),
        }
    axis: Spec = {"type": "category", "showgrid": False, "ticks": ""}
    axes = {"xaxis": axis | {"nticks": 14}, "yaxis": axis | {"autorange": "reversed"}}
    return {"data": [trace], "layout": axes | {"height": max(110, 70 + 30 * len(lines))}}


def figure(result: Result, linker: Linker | None = None) -> Spec | None:
    """None if there is nothing to draw."""
    draw = {"map": draw_map, "heatmap": _heatmap}.get(result.panel.kind, _axes_chart)
    return draw(result, linker) if result.rows else None
