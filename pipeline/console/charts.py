"""A panel's rows as a Plotly figure. `charts.js` adds what all figures share.

Plotly reads some HTML in any text, so every word goes through `_text`. It also expands templates, so none is used.
"""

import html
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pipeline.console.rendering import heading, number
from pipeline.steward.dashboards import Result
from pipeline.values import Row

Spec = dict[str, Any]
# Gives the address for a change of filters.
Linker = Callable[[Mapping[str, Any]], str]

_COLOURS = (
    "#1f7a8c",
    "#e8a13a",
    "#7161b8",
    "#d1564b",
    "#5aa469",
    "#8a97a3",
    "#c76fa6",
    "#35507a",
    "#a3792f",
    "#6cc3d5",
)
_SHADES = [[0, "#f1f8f9"], [0.6, "#8fc6ce"], [0.8, "#2a8494"], [1, "#10505d"]]
_GLOW = [[0, "#a9d3d8"], [0.25, "#3f9aa8"], [0.55, "#e8a13a"], [1, "#b5291d"]]
_KM_PER_DEGREE = 111.2
_LONGEST_TICK = 28
# With more dots than this, a map draws them smaller.
_CROWD = 400
_MOST_WRITTEN_CELLS = 130


def _text(value: Any) -> str:
    return html.escape("(empty)" if value is None else str(value), quote=False)


def _hover(result: Result, row: Row, *values: str) -> str:
    panel = result.panel
    title = " · ".join(_text(row[column]) for column in (panel.series, panel.label) if column)
    return "<br>".join(filter(None, [title, *(_text(f"{heading(name)}: {number(row[name])}") for name in values)]))


class _Series(NamedTuple):
    name: str
    colour: str
    # The column with its numbers.
    value: str | None
    rows: list[Row]


def _split(result: Result) -> list[_Series]:
    panel = result.panel

    def colour(n: int, key: Any) -> str:
        return panel.colors.get(str(key), _COLOURS[n % len(_COLOURS)])

    if not panel.series:
        values: list[str | None] = [*panel.value] or [None]
        return [_Series(_text(heading(v or "")), colour(n, v), v, result.rows) for n, v in enumerate(values)]
    groups: dict[Any, list[Row]] = {}
    for row in result.rows:
        groups.setdefault(row[panel.series], []).append(row)
    value = next(iter(panel.value), None)
    return [_Series(_text(name), colour(n, name), value, rows) for n, (name, rows) in enumerate(groups.items())]


def _categories(result: Result, column: str | None) -> list[str]:
    return list(dict.fromkeys(_text(row[column or ""]) for row in result.rows))


def _target(result: Result, row: Row, linker: Linker | None) -> str | None:
    changes = {name: row[name] for name in result.panel.drill}
    return linker(changes) if linker and changes and None not in changes.values() else None


def _axes_chart(result: Result, linker: Linker | None) -> Spec:
    panel, label, traces = result.panel, result.panel.label or "", []
    categories, sideways = _categories(result, label), panel.kind == "ranking"
    along, across = "yx" if sideways else "xy"
    series = _split(result)
    for n, (name, colour, value, rows) in enumerate(series):
        figures = [row[value or ""] for row in rows]
        trace: Spec = {
            "name": name,
            along: [_text(row[label]) for row in rows],
            across: figures,
            "hovertext": [_hover(result, row, value or "") for row in rows],
            "customdata": [_target(result, row, linker) for row in rows],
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
    return _text(text[: _LONGEST_TICK - 1] + "…") if len(text) > _LONGEST_TICK else escaped


def _heatmap(result: Result, linker: Linker | None) -> Spec:
    panel, value = result.panel, result.panel.value[0]
    columns, lines = _categories(result, panel.label), _categories(result, panel.series)
    cells = {(_text(row[panel.series or ""]), _text(row[panel.label or ""])): row for row in result.rows}
    if all(isinstance(row[panel.label or ""], int | float) for row in result.rows):
        columns.sort(key=float)  # The first line may lack some.

    def grid(content: Callable[[Row], Any]) -> list[list[Any]]:
        return [[content(cells[y, x]) if (y, x) in cells else None for x in columns] for y in lines]

    trace = {
        "type": "heatmap",
        "x": columns,
        "y": lines,
        "z": grid(lambda row: row[value]),
        "hovertext": grid(lambda row: _hover(result, row, value)),
        "customdata": grid(lambda row: _target(result, row, linker)),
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


def _placed(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["latitude"] is not None and row["longitude"] is not None]


def _points(rows: list[Row], **more: Any) -> Spec:
    x, y = [row["longitude"] for row in rows], [row["latitude"] for row in rows]
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, **more}


def _map(result: Result, linker: Linker | None) -> Spec | None:
    panel, backdrop, shown = result.panel, _placed(result.backdrop), _placed(result.rows)
    if not shown:
        return None
    dots = [row for row in backdrop if not row.get("label")]
    traces = [
        _points(
            dots,
            marker={"size": 3 if len(dots) > _CROWD else 6, "color": "#c3ccd3"},
            hoverinfo="skip",
            showlegend=False,
        )
    ]
    most = max((row[panel.value[0]] or 0 for row in shown), default=0) if panel.value else 0
    crowded = len(shown) > _CROWD
    for name, colour, value, rows in _split(result):
        # The largest last, so that they lie on top.
        rows = sorted(_placed(rows), key=lambda row: row.get(value or "") or 0)
        marker: Spec = {
            "size": 11,
            "color": colour,
            "opacity": 0.9,
            "line": {"width": int(not crowded), "color": "#fff"},
        }
        if value:
            figures = [max(0, row[value] or 0) for row in rows]
            least, widest = (3, 17) if crowded else (6, 20)
            marker["size"] = [round(least + (widest - least) * math.sqrt(f / (most or 1)), 1) for f in figures]
            if not panel.series:
                scale = {"thickness": 8, "len": 0.5, "outlinewidth": 0, "tickformat": ",~f"}
                marker |= {"color": figures, "cmin": 0, "colorscale": _GLOW, "colorbar": scale}
        hover = [_hover(result, row, *panel.value) for row in rows]
        targets = [_target(result, row, linker) for row in rows] if panel.drill else None
        traces.append(_points(rows, name=name, marker=marker, hovertext=hover, customdata=targets))
    places = [row for row in backdrop if row.get("label")]
    font = {"size": 11, "color": "#17242d", "weight": 600, "shadow": "0 0 3px #fff, 0 0 3px #fff, 0 0 3px #fff"}
    labels = [_text(row["label"]) for row in places]
    traces.append(_points(places, mode="text", text=labels, textfont=font, hoverinfo="skip", showlegend=False))
    return {"data": traces, "layout": _map_layout(shown + backdrop) | {"showlegend": bool(panel.series)}}


def _map_layout(rows: list[Row]) -> Spec:
    """A kilometre is as long northwards as eastwards, and a bar says how long."""
    latitudes, longitudes = [row["latitude"] for row in rows], [row["longitude"] for row in rows]
    south, north, west, east = min(latitudes), max(latitudes), min(longitudes), max(longitudes)
    shrink = max(0.05, math.cos(math.radians((south + north) / 2)))
    span = max(north - south, (east - west) * shrink, 0.005)
    km = 10 ** math.floor(math.log10(span * _KM_PER_DEGREE / 3))
    end, below = west + km / _KM_PER_DEGREE / shrink, south - span * 0.04
    bar = {"type": "line", "x0": west, "x1": end, "y0": below, "y1": below, "line": {"width": 2, "color": "#5b6b77"}}
    caption = {"x": end, "y": below, "text": f"{km:,g} km", "showarrow": False, "xanchor": "left", "xshift": 3}
    return {
        "height": 520,
        "dragmode": "zoom",
        "xaxis": {"visible": False, "fixedrange": False},
        "yaxis": {"visible": False, "fixedrange": False, "scaleanchor": "x", "scaleratio": 1 / shrink},
        "shapes": [bar],
        "annotations": [caption],
    }


def figure(result: Result, linker: Linker | None = None) -> Spec | None:
    """None if there is nothing to draw."""
    draw = {"map": _map, "heatmap": _heatmap}.get(result.panel.kind, _axes_chart)
    return draw(result, linker) if result.rows else None
