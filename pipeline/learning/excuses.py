"""The natural reasons why healthy new rows may have a trait far more often than earlier ones had."""

from pipeline.learning.column_values import percentile, rounded
from pipeline.learning.habits import highest, lowest, usual
from pipeline.learning.new_column import MOST_OUTLINES, NewColumn
from pipeline.learning.traits import HOURS, LARGE, ROUNDNESS

# A column that has one value in each pull gains and loses these whenever that value changes.
_OF_ONE_VALUE = ("heaped", "unknown", "zero", "cut", "short", "long", "midnight", "unspaced")


def is_excused(column: NewColumn, trait: str, *, is_alike: bool, is_ordinary: bool) -> bool:
    """`is_alike`: earlier pulls were of this one's kind. `is_ordinary`: it is no backfill or step of catching up."""
    if trait in ("early", "late"):
        return not is_ordinary
    if trait == "astray":
        return not (is_ordinary and column.is_settled)
    if trait in HOURS:
        return not (is_ordinary and column.is_settled and _covers_days(column))
    if trait in (*LARGE, "outline") and not column.is_settled and _is_serial(column):
        return True
    if trait in ("zero", "small", "smaller", "heaped", *ROUNDNESS) and has_faded(column):
        return True
    if trait in _OF_ONE_VALUE and not column.is_varied:
        return True
    if trait in ROUNDNESS and len(column.values.counts) < (4 if trait == "tens" else 2):
        return True
    match trait:
        case "small":
            return _has_long_lower_tail(column)
        case "smaller":
            return _has_kept_its_spread(column) or not _is_in_most_numbers(column, trait)
        case "larger":
            return not _is_in_most_numbers(column, trait)
        case "heaped":
            return not is_ordinary or _is_newcomer(column, trait) or _is_no_heap(column)
        case "unknown":
            return _is_newcomer(column, trait) or _may_bring_new_texts(column)
        case "outline":
            return _has_many_outlines(column)
        case "positive" | "negative":
            return not _has_changed_sign(column, trait)
    # The newest rows of a table may well differ from the whole. Then only what was all but unknown counts.
    return not is_alike and usual(column.norm.traits, trait) >= 0.005


def has_faded(column: NewColumn) -> bool:
    """Whether the whole column has been sinking towards zero, pull by pull."""
    ranges, sizes = column.norm.ranges, column.values.magnitudes
    if column.field.kind != "number" or "latest" not in ranges or "large" not in ranges:
        return False
    last = max(map(abs, ranges["latest"]))
    return 0 < last < ranges["large"][1] / 4 and (not sizes or last / 20 < percentile(sizes, 0.9) < last / 2)


def lost_label(column: NewColumn) -> str | None:
    """The commonest label that every earlier pull had, and that this one lacks."""
    labels, values = column.norm.labels, column.values
    absent = (label for label in labels.shares if label not in values.counts)
    lost = [label for label in absent if lowest(labels, label) * values.filled > 4]
    return max(lost, key=lambda label: usual(labels, label), default=None)


def _covers_days(column: NewColumn) -> bool:
    """Hours can only be compared between pulls that each cover a good part of a day."""
    if column.field.is_sensitive or "span" not in column.norm.ranges:
        return False
    first, last = column.values.bulk
    return min(column.norm.ranges["span"][0], rounded(last - first, 2)) > 0.3


def _is_serial(column: NewColumn) -> bool:
    """Numbers that count up grow manifold while a table is young."""
    field, values = column.field, column.values
    least, largest_before = values.ordered[0], column.norm.ranges.get("largest", (0, 0))[1]
    if field.is_identifier or field.name.lower().endswith("_id"):
        has_more_digits = values.traits.get("digits") == values.filled and least > largest_before
        return field.type == "integer" or has_more_digits
    return field.type == "integer" and 0.9 * largest_before <= least <= 1.5 * largest_before


def _has_long_lower_tail(column: NewColumn) -> bool:
    """Small values in another unit leave a gap below the usual ones. A long tail fills that gap."""
    least, sizes = column.norm.ranges["small"][0], column.values.magnitudes
    below_gap = sum(size < least / 4 for size in sizes)
    in_gap = sum(least / 4 <= size < 0.8 * least for size in sizes)
    return in_gap >= below_gap / 4


def _has_kept_its_spread(column: NewColumn) -> bool:
    """A smaller unit also brings the values closer together. Fog and frost do not."""
    ranges, ordered = column.norm.ranges, column.values.ordered
    least, most = ranges.get("spread", (0, 0))
    spread = percentile(ordered, 0.9) - percentile(ordered, 0.1)
    return spread > max(least / 2, most / 8 or ranges["middle"][0] / 8)


def _is_in_most_numbers(column: NewColumn, trait: str) -> bool:
    """Zeros aside."""
    return column.shares[trait] > 0.5 * len(column.values.magnitudes) / column.values.filled


def _is_newcomer(column: NewColumn, trait: str) -> bool:
    """One more label, written like the others and replacing none, is a new product or a new version."""
    found = set(filter(column.traits[trait].holds, column.values.counts))
    if not column.has_labels or len(found) != 1 or found <= column.norm.labels.shares.keys() or lost_label(column):
        return False
    form = column.values.outline_of[found.pop()]
    return form in column.norm.outlines.shares and column.shares[trait] < (0.5 if "9" in form else 0.2)


def _is_no_heap(column: NewColumn) -> bool:
    """Pulls of numbers have always had some commonest value, and only one that is well beyond that is a heap."""
    if column.field.is_identifier or not column.is_settled:
        return True
    return column.field.kind == "number" and column.shares["heaped"] < 1.3 * usual(column.norm.traits, "commonest")


def _may_bring_new_texts(column: NewColumn) -> bool:
    norm = column.norm
    if column.field.is_identifier or len(column.values.counts) <= 2 or highest(norm.traits, "unknown") >= 0.6:
        return True
    # Until some pulls have shown otherwise, labels may come in turns, and those with digits may be dates.
    has_digits = any("9" in form for form in norm.outlines.shares)
    return not column.is_settled and (has_digits or column.shares["unknown"] < 0.98)


def _has_many_outlines(column: NewColumn) -> bool:
    """Where there are several ways to write a value, there may be one more. Digests and free text have no one way."""
    known = len(column.norm.outlines.shares)
    return (known > 2 and column.shares["outline"] < 0.3) or (known > 4 and len(column.values.outlines) > MOST_OUTLINES)


def _has_changed_sign(column: NewColumn, sign: str) -> bool:
    """Whether values have jumped to that sign: to one code, or to the mirror of the old values.

    A temperature does not jump. It slides through zero.
    """
    values, traits, usual_sizes = column.values, column.norm.traits, column.norm.ranges.get("middle")
    other_sign = "negative" if sign == "positive" else "positive"
    if not usual_sizes or usual(traits, other_sign) < 0.02:
        return False
    if values.traits[sign] > 0.97 * len(values.magnitudes):
        return usual(traits, sign) < 0.2 and percentile(values.magnitudes, 0.5) > usual_sizes[0] / 2
    crossed = sorted(map(abs, filter(column.traits[sign].holds, values.counts)))
    slides = len(crossed) > 2 and percentile(crossed, 0.5) < sum(usual_sizes) / 5
    return usual(traits, sign) < 0.02 and not slides
