"""A column in a few figures: for its history, and for a finding's picture of before and after."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import floor, log10
from typing import Any

from pipeline.learning.column_values import LONGEST_LABEL, Values, percentile, rounded
from pipeline.profiles import ColumnFigures, label_of
from pipeline.records import Bar, Distribution
from pipeline.wording import spelt_out

_MOST_BARS, _LABELS_KEPT = 12, 5
_EMPTY, _OTHER = "(empty)", "(other)"


def figures_of(values: Values) -> ColumnFigures:
    rows, field = len(values.cells), values.field
    figures = ColumnFigures(rows=rows, empty=round(values.empty / rows, 4), distinct=len(values.counts))
    if field.is_sensitive or field.type == "json" or not values.filled:
        return figures
    if field.kind == "number":
        figures.low, figures.median, figures.high = (rounded(percentile(values.ordered, p)) for p in (0.1, 0.5, 0.9))
    elif field.kind != "time":
        common = ((label_of(value), count) for value, count in values.counts.most_common(_LABELS_KEPT))
        figures.labels = {text: round(n / rows, 4) for text, n in common if n > 1 and len(text) <= LONGEST_LABEL}
    return figures


def distribution(before: Values, after: Values, *, of_updates: bool, may_quote: bool) -> Distribution:
    """Without `may_quote` the bars are named for the form of the values, or the number of their digits."""
    bar_of, ranges = _bars(before, after, may_quote)
    old, new = (_shares(side, bar_of) for side in (before, after))
    heaviest = sorted(old | new, key=lambda name: -max(old.get(name, 0), new.get(name, 0)))[:_MOST_BARS]
    shown = [name for name in ranges if name in heaviest or len(ranges) <= _MOST_BARS] or heaviest

    def rest(shares: dict[str, float]) -> float:
        return sum(share for name, share in shares.items() if name not in shown)

    bars = [(name, old.get(name, 0), new.get(name, 0)) for name in shown]
    bars.append((_OTHER, rest(old), rest(new)))
    bars.append((_EMPTY, before.empty / (len(before.cells) or 1), after.empty / (len(after.cells) or 1)))
    return Distribution(
        of="updated" if of_updates else "new",
        is_ordered=bool(ranges),
        bars=[
            Bar(label=name[:LONGEST_LABEL], before=round(was, 4), after=round(now, 4))
            for name, was, now in bars
            if was or now or name in ranges
        ],
    )


def _shares(values: Values, bar_of: Callable[[Any], str]) -> dict[str, float]:
    return {name: rows / len(values.cells) for name, rows in Counter(map(bar_of, values.counts.elements())).items()}


def _bars(before: Values, after: Values, may_quote: bool) -> tuple[Callable[[Any], str], list[str]]:
    """The name of each value's bar and, if the bars are ranges, their order."""
    if after.field.kind == "number":
        return _number_bars(sorted([*before.ordered, *after.ordered]), may_quote)
    if after.field.kind == "time" and may_quote:
        times = [*before.counts, *after.counts]
        width = next((n for n in (10, 7, 4) if len({time[:n] for time in times}) <= _MOST_BARS), 3)

        def period(time: str) -> str:
            """A day, month, year or decade."""
            return f"{time[:3]}0s" if width == 3 else time[:width]

        return period, sorted(set(map(period, times)))
    repeats = all(2 * len(side.counts) <= side.filled for side in (before, after))
    return label_of if may_quote and repeats and after.field.type != "json" else _form, []


def _form(value: Any) -> str:
    if not isinstance(value, str):
        return "a value"
    if value.isdigit():
        kind = "digits"
    elif value.isupper():
        kind = "upper case"
    else:
        kind = "lower case" if value.islower() else "mixed"
    too_long = 2 ** len(value).bit_length()
    padding = ", padded" if value != value.strip() else ""
    return f"{kind}, {too_long // 2} to {too_long - 1} characters{padding}"


def _number_bars(ordered: Sequence[float], may_quote: bool) -> tuple[Callable[[float], str], list[str]]:
    """Steps of equal width where the numbers are of one size, and otherwise powers of ten."""
    if not ordered:
        return str, []
    span, sizes = ordered[-1] - ordered[0], sorted(map(abs, filter(None, ordered)))
    if may_quote and 0 < span < 1e300 and sizes[-1] < 20 * percentile(sizes, 0.25):
        unit = 10.0 ** floor(log10(span / 10))
        step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= 10)

        def in_step(number: float) -> str:
            start = floor(number / step + 1e-9) * step
            return f"{spelt_out(start)} to {spelt_out(start + step)}"

        marks = [ordered[0] + n * step for n in range(int(span / step) + 1)]
        return in_step, list(dict.fromkeys(map(in_step, [*marks, ordered[-1]])))

    def in_power(number: float) -> str:
        if not number:
            return "0"
        start = 10.0 ** floor(log10(abs(number))) * (1 if number > 0 else -1)
        return " to ".join(map(spelt_out, sorted((start, start * 10))))

    return in_power, list(dict.fromkeys(map(in_power, ordered)))
