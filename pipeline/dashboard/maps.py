"""Maps without tiles: dots in true proportion, with place names and a scale."""

import math
from typing import Any, NamedTuple

from pipeline.dashboard.results import Result
from pipeline.dashboard.traces import Linker, Spec, as_label, hover_text, series_of, target
from pipeline.values import Row

_GLOW = [[0, "#a9d3d8"], [0.25, "#3f9aa8"], [0.55, "#e8a13a"], [1, "#b5291d"]]
_KM_PER_DEGREE = 111.2
# With more dots than this, a map draws them smaller.
_CROWD = 400
# As a share of the map's side.
_NAME_HEIGHT = 0.04


class _Frame(NamedTuple):
    south: float
    west: float
    # The longer side, in degrees of latitude.
    span: float
    # How much shorter a degree of longitude is here.
    shrink: float

    @classmethod
    def around(cls, rows: list[Row]) -> "_Frame":
        latitudes, longitudes = [row["latitude"] for row in rows], [row["longitude"] for row in rows]
        south, north, west, east = min(latitudes), max(latitudes), min(longitudes), max(longitudes)
        shrink = max(0.05, math.cos(math.radians((south + north) / 2)))
        return cls(south, west, max(north - south, (east - west) * shrink, 0.005), shrink)


def _has_place(row: Row) -> bool:
    latitude, longitude = row["latitude"], row["longitude"]
    return latitude is not None and longitude is not None and abs(latitude) <= 90 and abs(longitude) <= 360


def _placed(rows: list[Row]) -> list[Row]:
    return list(filter(_has_place, rows))


def off_the_map(result: Result) -> str:
    """Names the rows that have no place, each with its number. Empty if there are none."""
    rows = [row for row in result.rows if not _has_place(row)] if result.panel.place else []
    return result.named(rows)


def _points(rows: list[Row], **more: Any) -> Spec:
    x, y = [row["longitude"] for row in rows], [row["latitude"] for row in rows]
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, **more}


def draw_map(result: Result, linker: Linker | None) -> Spec | None:
    panel, backdrop, shown = result.panel, _placed(result.backdrop), _placed(result.rows)
    if not shown:
        return None
    dots = [row for row in backdrop if not row.get("label")]
    grey = {"size": 3 if len(dots) > _CROWD else 6, "color": "#c3ccd3"}
    traces = [_points(dots, marker=grey, hoverinfo="skip", showlegend=False)]
    most = max((row[panel.value[0]] or 0 for row in shown), default=0) if panel.value else 0
    crowded = len(shown) > _CROWD
    for name, colour, value, rows in series_of(result):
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
                marker |= {
                    "color": figures,
                    "cmin": 0,
                    "cmax": max(most, 5) if isinstance(most, int) else most,
                    "colorscale": _GLOW,
                    "colorbar": scale,
                }
        hover = [hover_text(result, row, *panel.value) for row in rows]
        targets = [target(result, row, linker) for row in rows] if panel.drill else None
        traces.append(_points(rows, name=name, marker=marker, hovertext=hover, customdata=targets))
    frame = _Frame.around(shown + backdrop)
    places = _legible([row for row in backdrop if row.get("label")], frame)
    font = {"size": 11, "color": "#17242d", "weight": 600, "shadow": "0 0 3px #fff, 0 0 3px #fff, 0 0 3px #fff"}
    labels = [as_label(row["label"]) for row in places]
    names = _points(places, mode="text", text=labels, textfont=font, cliponaxis=False)
    traces.append(names | {"hoverinfo": "skip", "showlegend": False})
    return {"data": traces, "layout": _map_layout(frame) | {"showlegend": bool(panel.series)}}


def _legible(places: list[Row], frame: _Frame) -> list[Row]:
    """Without those whose name would run into an earlier one."""

    def collide(one: Row, other: Row) -> bool:
        across = abs(one["longitude"] - other["longitude"]) * frame.shrink / frame.span
        up = abs(one["latitude"] - other["latitude"]) / frame.span
        return bool(up < _NAME_HEIGHT and across < _NAME_HEIGHT / 4 * len(f"{one['label']}{other['label']}"))

    kept: list[Row] = []
    for place in places:
        if not any(collide(place, other) for other in kept):
            kept.append(place)
    return kept


def _map_layout(frame: _Frame) -> Spec:
    """A kilometre is as long northwards as eastwards, and a bar says how long."""
    south, west, span, shrink = frame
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
