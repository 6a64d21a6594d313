"""What one column of the new rows adds to that column's norm, once they are published."""

from math import log2

from pipeline.learning.column_values import LONGEST_LABEL, Values, percentile, rounded
from pipeline.learning.habits import FEWEST_ROWS, taught
from pipeline.learning.levels import LEVELS, level_of
from pipeline.learning.new_column import MOST_NUMBERS, MOST_OUTLINES, NewColumn, Ranges
from pipeline.profiles import ColumnNorm, Habit, label_of

_MOST_LABELS = 60
# Percentiles of the values' sizes, whatever their sign.
_SIZES = {"small": 0.1, "middle": 0.5, "large": 0.9, "largest": 0.99}


def learned_from(column: NewColumn, *, is_news: bool, is_backfill: bool) -> ColumnNorm:
    """`is_news` says that the column was unusual and is approved, or that its definition was edited."""
    field, values, norm = column.field, column.values, column.norm.model_copy()
    rows, filled = column.rows, values.filled
    # What is too small to be judged must not excuse the next pull.
    if rows >= FEWEST_ROWS or not norm.presence.pulls:
        norm.presence = taught(norm.presence, {"empty": values.empty / (rows or 1)}, rows)
    if not filled or (field.kind == "time" and is_backfill and norm.ranges):
        return norm
    if values.outlines:
        outlines = {outline: count / filled for outline, count in values.outlines.most_common(MOST_OUTLINES)}
        norm.outlines = taught(norm.outlines, outlines, filled, MOST_OUTLINES)
    if filled < FEWEST_ROWS and norm.traits.pulls:
        return norm
    if is_news or filled >= 10 or not norm.ranges:
        norm.ranges = _widened(norm.ranges, values)
    if not field.is_sensitive and field.kind != "time" and field.type != "json":
        norm.labels = _with_labels(norm.labels, values)
    # News is measured against the norm that now includes it, or one approved leap would excuse every later one.
    # But if news follows news, it is the way of this column to bring what it never has.
    if not norm.traits.pulls or (is_news and not norm.was_news):
        column = NewColumn(values, norm)
    norm.was_news = is_news and bool(norm.traits.pulls)
    norm.traits = taught(norm.traits, column.shares, filled)
    return norm


def _widened(before: Ranges, values: Values) -> Ranges:
    """Each range takes in this pull's figure. That called "latest" is of this pull alone."""
    ranges = dict(before)
    for name, figure in _figures(values).items():
        low, high = ranges.get(name, (figure, figure))
        ranges[name] = min(low, figure), max(high, figure)
    if "span" in ranges:
        ranges["latest"] = level_of(values, "low") // 10 * 10, values.ordered[-1] // 10 * 10
    elif values.field.kind == "number" and not values.field.is_sensitive:
        ranges["latest"] = rounded(level_of(values, "low"), 2), rounded(level_of(values, "high"), 2)
    return ranges


def _figures(values: Values) -> dict[str, float]:
    """They are rounded. A sensitive column gives only its lengths or powers of two, and nothing of its dates."""
    field = values.field
    if not values.ordered or (field.kind == "time" and field.is_sensitive):
        return {}
    if field.kind == "time":
        first, last = values.bulk
        return {"first": first // 10 * 10, "last": last // 10 * 10 + 10, "span": rounded(last - first, 2)}
    sizes = {name: percentile(values.magnitudes, share) for name, share in _SIZES.items() if values.magnitudes}
    if field.is_sensitive:
        return sizes if field.kind == "text" else {name: 2.0 ** round(log2(size)) for name, size in sizes.items()}
    figures = {name: rounded(size, 2) for name, size in sizes.items()}
    figures["spread"] = rounded(level_of(values, "high") - level_of(values, "low"), 2)
    return figures | {level: rounded(level_of(values, level), 4) for level in LEVELS}


def _with_labels(labels: Habit, values: Values) -> Habit:
    most, shares = _MOST_LABELS if values.field.kind == "text" else MOST_NUMBERS, {}
    for value, count in values.commonest[:most]:
        label = label_of(value)
        # A value that only one row has is no label, and may tell who that is.
        if len(label) <= LONGEST_LABEL and (count > 1 or label in labels.shares):
            shares[label] = count / values.filled
    return taught(labels, shares, values.filled, most)
