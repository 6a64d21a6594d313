"""Whether a column's numbers, or the lengths of its texts, have left the range that earlier pulls kept to."""

from pipeline.learning.column_values import Values, percentile, rounded
from pipeline.learning.new_column import NewColumn
from pipeline.learning.observations import Anomaly
from pipeline.learning.traits import NEW_FORMAT
from pipeline.wording import spelt_out

# The percentiles whose range a norm keeps.
LEVELS = {"median": 0.5, "low": 0.1, "high": 0.9}


def level_of(values: Values, level: str) -> float:
    return percentile(values.ordered, LEVELS[level])


def distance(column: NewColumn) -> float:
    """How far the median is outside its range, measured by that range and the spread within a pull."""
    field, ranges = column.field, column.norm.ranges
    if field.kind != "number" or "median" not in ranges or field.is_identifier or column.values.filled < 20:
        return 0
    (low, high), median = ranges["median"], level_of(column.values, "median")
    rounding = abs(high) / 500
    reach = high - low + ranges["spread"][1] + rounding
    return max(low - median, median - high, 0) / reach if reach else 0


def shift(column: NewColumn) -> Anomaly | None:
    if not (level := _shifted_level(column)):
        return None
    (low, high), now = column.norm.ranges[level], rounded(level_of(column.values, level))
    if column.field.kind == "text":
        direction, guess = "shorter" if now < high else "longer", NEW_FORMAT
    else:
        direction, guess = "lower" if now < high else "higher", "Has its unit changed, or were the rows filtered?"
    statement = f"is far {direction} in the new rows than in any earlier pull"
    figure = "median" if level == "median" else f"{LEVELS[level] * 100:.0f}th percentile"
    instance = f": its {figure} is {spelt_out(now)}, where {spelt_out(low)} to {spelt_out(high)} is usual"
    return Anomaly("unusual_values", "shift", column.rows, column.rows, statement, guess, column.field.name, instance)


def _shifted_level(column: NewColumn) -> str | None:
    different = len(column.values.counts)
    if different < 5 or "median" not in column.norm.ranges or column.field.is_identifier or not column.is_varied:
        return None
    if different >= 10 and distance(column) > _margin(column):
        return "median"
    return next((level for level in LEVELS if _has_left_its_place(column, level)), None)


def _margin(column: NewColumn) -> float:
    """It is wider while the past is short."""
    return 0.8 + 6 / column.norm.traits.pulls


def _has_left_its_place(column: NewColumn, level: str) -> bool:
    """For a column that has kept its place, pull after pull, much less counts than for one that wanders."""
    ranges = column.norm.ranges
    spread, (least_median, most_median) = ranges["spread"][1], ranges["median"]
    if most_median - least_median > 0.35 * spread or column.norm.traits.pulls < 6 or column.values.filled < 50:
        return False
    (low, high), now = ranges[level], level_of(column.values, level)
    # The ends of a distribution jump about, so that one of them moves outwards does not count.
    if (level == "low" and now < least_median) or (level == "high" and now > most_median):
        return False
    step = 1 if column.field.type in ("integer", "text") else 0
    rounding = abs(high) / 500
    reach = 1.5 * (high - low) + spread * (0.08 if level == "median" else 0.15) + step + rounding
    return max(low - now, now - high) > reach * _margin(column)
