"""What all charts share: series, hover text, and where a click leads.

Plotly reads some HTML in any text, so every word goes through `as_label`. No data goes into its templates.
"""

import html
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pipeline.dashboard.results import Result
from pipeline.values import Row
from pipeline.wording import heading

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
# In degrees. Further series go round the colour wheel in such steps, so that no two share a colour.
_HUE_STEP = 137


def as_label(value: Any) -> str:
    return html.escape("(empty)" if value is None else str(value), quote=False)


def hover_text(result: Result, row: Row, *values: str) -> str:
    panel = result.panel
    title = " · ".join(as_label(row[column]) for column in (panel.series, panel.label) if column)
    figures = (as_label(f"{heading(name)}: {result.written(name, row[name])}") for name in values)
    return "<br>".join(filter(None, [title, *figures]))


class Series(NamedTuple):
    name: str
    colour: str
    # The column with its numbers.
    value: str | None
    rows: list[Row]


def series_of(result: Result) -> list[Series]:
    panel = result.panel

    def colour(n: int, key: Any) -> str:
        usual = _COLOURS[n] if n < len(_COLOURS) else f"hsl({n * _HUE_STEP % 360}, 60%, {(30, 72)[n % 2]}%)"
        return panel.colors.get(str(key), usual)

    if not panel.series:
        values: list[str | None] = [*panel.value] or [None]
        return [Series(as_label(heading(v or "")), colour(n, v), v, result.rows) for n, v in enumerate(values)]
    groups: dict[Any, list[Row]] = {}
    for row in result.rows:
        groups.setdefault(row[panel.series], []).append(row)
    value = next(iter(panel.value), None)
    return [Series(as_label(name), colour(n, name), value, rows) for n, (name, rows) in enumerate(groups.items())]


def target(result: Result, row: Row, linker: Linker | None) -> str | None:
    changes = {name: row[name] for name in result.panel.drill}
    return linker(changes) if linker and changes and None not in changes.values() else None
