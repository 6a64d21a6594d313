"""One column of the new rows beside that column's past, with the share of its values that has each trait."""

from pipeline.learning.column_values import Values, with_a_digit_less
from pipeline.learning.habits import FEWEST_ROWS, SETTLED, highest
from pipeline.learning.traits import CENTURY, CUT_OFF, NEW_FORMAT, NEW_LABELS, TRAITS, UNIT, SizeWithin, Trait
from pipeline.profiles import ColumnNorm, label_of

# A norm lists so many of the commonest values of a column that is not text, and so many outlines of one that is.
MOST_NUMBERS, MOST_OUTLINES = 16, 20
# The rows of one moment, such as a day in ten cities, may all be alike for one natural reason.
_FEWEST_AT_ONE_MOMENT = 20
# Whole numbers up to here may be parts of a date or a time, which leap and wrap around.
_CALENDAR = 60
_YEAR = 366

Ranges = dict[str, tuple[float, float]]


class NewColumn:
    def __init__(self, values: Values, norm: ColumnNorm, *, is_one_moment: bool = False) -> None:
        self.values, self.norm, self.field = values, norm, values.field
        self.rows = len(values.cells)
        # That fewer rows than this are alike may be a coincidence.
        self.fewest_alike = _FEWEST_AT_ONE_MOMENT if is_one_moment else FEWEST_ROWS
        self.traits: dict[str, Trait] = {}
        self.shares: dict[str, float] = {}
        if values.filled:
            relative = _relative_traits(values, norm)
            self.traits = TRAITS[self.field.kind] | relative
            self.shares = _shares(values, relative)

    @property
    def is_settled(self) -> bool:
        return self.norm.traits.pulls >= SETTLED

    @property
    def is_varied(self) -> bool:
        """Whether each pull has had several values. A column with one value a pull, like a month, moves on at will."""
        return highest(self.norm.traits, "commonest") < 0.85

    @property
    def has_labels(self) -> bool:
        """Whether it is text, and nearly all its rows have had one of a few values."""
        return self.field.kind == "text" and sum(shares[0] for shares in self.norm.labels.shares.values()) > 0.9


def _shares(values: Values, relative: dict[str, Trait]) -> dict[str, float]:
    counts = values.traits | {name: values.count(trait.holds) for name, trait in relative.items()}
    counts["commonest"] = max(values.counts.values())
    counts["longest"] = values.ordered.count(values.ordered[-1]) if values.field.kind == "text" else 0
    return {name: count / values.filled for name, count in counts.items()}


def _relative_traits(values: Values, norm: ColumnNorm) -> dict[str, Trait]:
    """The traits that a value has only in view of the past. Where several are unusual at once, the first is told."""
    if values.field.kind == "time":
        return _of_times(values, norm.ranges) | _heaped(values, norm)
    if values.field.kind == "number":
        return _of_numbers(values, norm.ranges) | _heaped(values, norm)
    if values.field.kind == "text":
        unknown = Trait("has a new label", NEW_LABELS, 0.06, lambda text: text not in norm.labels.shares)
        return _of_texts(values, norm) | _heaped(values, norm) | {"unknown": unknown}
    return {}


def _of_times(values: Values, ranges: Ranges) -> dict[str, Trait]:
    if not ranges:
        return {}
    day_of, first, last = values.place_of, ranges["first"][0], ranges["last"][1]
    slack = max(last - first, 2 * _YEAR)
    earliest, latest = first - slack, last + slack + 8 * _YEAR
    # For a column that moves on with every pull, as the time of an event does.
    (start, end), span = ranges["latest"], ranges["span"][1]
    behind, ahead = start - 2 * span - 20, end + max(10 * span, _YEAR / 3)
    return {
        "early": Trait("is far earlier than any before", CENTURY, 0.02, lambda time: day_of[time] < earliest),
        "late": Trait("is far later than any before", CENTURY, 0.02, lambda time: day_of[time] > latest),
        "astray": Trait(
            "is far from where the last pull ended",
            "Are these old rows, or are day and month swapped, or is the year wrong?",
            0.06,
            lambda time: not behind < day_of[time] < ahead,
        ),
    }


def _of_numbers(values: Values, ranges: Ranges) -> dict[str, Trait]:
    if "middle" not in ranges or values.field.is_identifier:
        return {}
    floor = _CALENDAR if values.field.type == "integer" else 0

    def above(bound: float) -> SizeWithin:
        return SizeWithin(max(bound, floor))

    def below(bound: float) -> SizeWithin:
        return SizeWithin(0, bound if bound > floor / 4 else 0)

    return {
        "larger": Trait("is far larger than usual", UNIT, 0.08, above(4 * ranges["middle"][1])),
        "large": Trait("is far larger than usual", UNIT, 0.04, above(4 * ranges["large"][1])),
        "huge": Trait("is far larger than any before", UNIT, 0.02, above(8 * ranges["largest"][1])),
        "smaller": Trait("is far smaller than usual", UNIT, 0.08, below(ranges["middle"][0] / 4)),
        "small": Trait("is far smaller than usual", UNIT, 0.04, below(ranges["small"][0] / 4)),
    }


def _of_texts(values: Values, norm: ColumnNorm) -> dict[str, Trait]:
    found, longest = {}, values.ordered[-1]
    if longest < norm.ranges.get("largest", (0, 0))[0]:
        found["cut"] = Trait(
            f"is exactly {longest:.0f} characters long",
            CUT_OFF,
            0.06,
            lambda text: len(text) == longest and text not in norm.labels.shares,
        )
    if "small" in norm.ranges:
        short, long = norm.ranges["small"][0] * 0.7, norm.ranges["large"][1] * 2
        found["short"] = Trait("is far shorter than usual", CUT_OFF, 0.08, lambda text: len(text) < short)
        found["long"] = Trait("is far longer than usual", "Does it hold something else?", 0.08, lambda s: len(s) > long)
    known, outline_of = norm.outlines.shares, values.outline_of
    strange = {form for form in values.outlines if form not in known and with_a_digit_less(form) not in known}
    found["outline"] = Trait("is written in a new way", NEW_FORMAT, 0.06, lambda text: outline_of[text] in strange)
    return found


def _heaped(values: Values, norm: ColumnNorm) -> dict[str, Trait]:
    """The trait of being the value that has gained most, if that is three times as common as it has ever been."""

    def share(value: object) -> float:
        return values.counts[value] / values.filled

    def ever(value: object) -> float:
        return highest(norm.labels, label_of(value))

    gainer = max((value for value, _ in values.commonest[:5]), key=lambda value: share(value) - ever(value))
    # A value that is not listed may have been as common as the rarest that is.
    listed = norm.labels.shares
    unlisted = min(shares[0] for shares in listed.values()) if len(listed) >= MOST_NUMBERS else 0
    if max(ever(gainer), unlisted) >= share(gainer) / 3:
        return {}
    guess = "Is it a default, or a limit, or is the source stuck?"
    return {"heaped": Trait("has one and the same value", guess, 0.05, {gainer}.__contains__)}
