"""One column of the new rows, against that column's past."""

from collections.abc import Iterator
from math import log2, log10, sqrt

from pipeline.learning.habits import FEWEST_ROWS, has_kept_still, highest, lowest, surprise, taught, usual
from pipeline.learning.observations import Anomaly
from pipeline.learning.traits import (
    EMPTY,
    ROUNDNESS,
    TRAITS,
    UNIT,
    SizeWithin,
    Trait,
    Values,
    percentile,
    rounded,
    times_as_large,
    with_a_digit_less,
)
from pipeline.profiles import ColumnNorm, label_of
from pipeline.wording import percent, shown, spelt_out

_MOST_LABELS, _MOST_NUMBERS, _MOST_OUTLINES, _LONGEST_LABEL = 60, 16, 20, 80
# From so many pulls on, the past says how much a column moves by itself.
SETTLED = 4
# Whole numbers up to here may be parts of a date or a time, which leap and wrap around.
_CALENDAR = 60
_YEAR = 366
_LEVELS = {"median": 0.5, "low": 0.1, "high": 0.9}
_VAGUE = (*ROUNDNESS, "unspaced", "outline", "unknown")
# The rows of one moment, such as a day in ten cities, may all have these for one natural reason.
_COINCIDENCES = (
    *ROUNDNESS,
    "empty",
    "zero",
    "small",
    "smaller",
    "negative",
    "positive",
    "heaped",
    "unknown",
    "cut",
    "short",
    "long",
    "unspaced",
)
_FEWEST_AT_ONE_MOMENT = 20
_FEW_LABELS = 12


def _figures(values: Values) -> dict[str, float]:
    """Those whose range is kept. Of a sensitive column only powers of two, and nothing of its dates."""
    kind, ordered, sizes = values.field.kind, values.ordered, values.magnitudes
    if not ordered or (kind == "time" and values.field.is_sensitive):
        return {}
    if kind == "time":
        first, last = percentile(ordered, 0.02), percentile(ordered, 0.98)
        return {"first": first // 10 * 10, "last": last // 10 * 10 + 10, "span": rounded(last - first, 2)}
    cuts = {"small": 0.1, "middle": 0.5, "large": 0.9, "largest": 0.99}
    found = {name: percentile(sizes, share) for name, share in cuts.items() if sizes}
    if values.field.is_sensitive:
        return found if kind == "text" else {name: 2.0 ** round(log2(size)) for name, size in found.items()}
    levels = {name: percentile(ordered, share) for name, share in _LEVELS.items()}
    found["spread"] = levels["high"] - levels["low"]
    return {name: rounded(figure, 4 if name in levels else 2) for name, figure in (found | levels).items()}


def _is_steady(norm: ColumnNorm) -> bool:
    """Whether pulls have several of its values. One that is the same throughout, like a month, moves on at will."""
    return highest(norm.traits, "commonest") < 0.85


def _by_size(values: Values, ranges: dict[str, tuple[float, float]]) -> Iterator[tuple[str, Trait]]:
    field = values.field
    if field.kind == "time" and ranges:
        first, last, day = ranges["first"][0], ranges["last"][1], values.place_of
        slack, guess = max(last - first, 2 * _YEAR), "Is the century wrong, or the format?"
        yield "early", Trait("is far earlier than any before", guess, 0.02, lambda t: day[t] < first - slack)
        yield "late", Trait("is far later than any before", guess, 0.02, lambda t: day[t] > last + slack + 8 * _YEAR)
        # For a column that moves on with every pull, as the time of an event does.
        start, end = ranges["latest"]
        behind, ahead = start - 2 * ranges["span"][1] - 20, end + max(10 * ranges["span"][1], _YEAR / 3)
        guess = "Are these old rows, or are day and month swapped, or is the year wrong?"
        yield (
            "astray",
            Trait("is far from where the last pull ended", guess, 0.06, lambda t: not behind < day[t] < ahead),
        )
    elif field.kind == "text" and "small" in ranges:
        short, long = ranges["small"][0] * 0.7, ranges["large"][1] * 2
        yield "short", Trait("is far shorter than usual", "Was it cut off?", 0.08, lambda s: len(s) < short)
        yield "long", Trait("is far longer than usual", "Does it hold something else?", 0.08, lambda s: len(s) > long)
    elif field.kind == "number" and "middle" in ranges and not field.is_identifier:
        floor = _CALENDAR if field.type == "integer" else 0

        def above(bound: float) -> SizeWithin:
            return SizeWithin(max(bound, floor))

        def below(bound: float) -> SizeWithin:
            return SizeWithin(0, bound if bound > floor / 4 else 0)

        yield "larger", Trait("is far larger than usual", UNIT, 0.08, above(4 * ranges["middle"][1]))
        yield "large", Trait("is far larger than usual", UNIT, 0.04, above(4 * ranges["large"][1]))
        yield "huge", Trait("is far larger than any before", UNIT, 0.02, above(8 * ranges["largest"][1]))
        yield "smaller", Trait("is far smaller than usual", UNIT, 0.08, below(ranges["middle"][0] / 4))
        yield "small", Trait("is far smaller than usual", UNIT, 0.04, below(ranges["small"][0] / 4))


def _against(values: Values, norm: ColumnNorm) -> dict[str, Trait]:
    """The traits that a value has only in view of the past, or of the other values."""
    found, kind, known = dict(_by_size(values, norm.ranges)), values.field.kind, norm.labels.shares
    if kind == "text":
        outlines, outline_of, longest = norm.outlines.shares, values.outline_of, values.ordered[-1]
        statement = f"is exactly {longest:.0f} characters long"
        cut = Trait(statement, "Was it cut off?", 0.06, lambda s: len(s) == longest and s not in known)
        found = ({"cut": cut} if longest < norm.ranges.get("largest", (0, 0))[0] else {}) | found
        strange = {form for form in values.outlines if form not in outlines and with_a_digit_less(form) not in outlines}
        found["outline"] = Trait(
            "is written in a new way", "Has its format changed?", 0.06, lambda s: outline_of[s] in strange
        )
    common = values.commonest[:5]
    gainer = max(common, key=lambda entry: entry[1] / values.filled - highest(norm.labels, label_of(entry[0])))[0]
    # A value that is not listed may have been as common as the rarest that is.
    unlisted = min(shares[0] for shares in known.values()) if len(known) >= _MOST_NUMBERS else 0
    if (
        kind != "other"
        and max(highest(norm.labels, label_of(gainer)), unlisted) < values.counts[gainer] / values.filled / 3
    ):
        guess = "Is it a default, or a limit, or is the source stuck?"
        found["heaped"] = Trait("has one and the same value", guess, 0.05, {gainer}.__contains__)
    if kind == "text":
        found["unknown"] = Trait("has a new label", "Were its labels changed?", 0.06, lambda s: s not in known)
    return found


def _shares(values: Values, traits: dict[str, Trait]) -> dict[str, float]:
    counts = values.traits | {name: values.count(trait.holds) for name, trait in traits.items()}
    counts["commonest"] = max(values.counts.values())
    counts["longest"] = values.ordered.count(values.ordered[-1]) if values.field.kind == "text" else 0
    return {name: count / values.filled for name, count in counts.items()}


def _factor(sizes: list[float], least: float, most: float) -> float:
    """The nearest power of ten, unless earlier medians are close enough together to rule that out."""
    median, chance = percentile(sizes, 0.5), 1.1 + 2 / sqrt(len(sizes))
    factor = median / sqrt(least * most)
    power = 10.0 ** round(log10(factor))
    return power if most > 2 * least or least / chance < median / power < most * chance else factor


class NewValues:
    def __init__(self, values: Values, norm: ColumnNorm, *, is_one_moment: bool = False) -> None:
        self.values, self.norm, self.name = values, norm, values.field.name
        self._fewest_alike = _FEWEST_AT_ONE_MOMENT if is_one_moment else FEWEST_ROWS
        self._relative = _against(values, norm) if values.filled else {}
        self._shares = _shares(values, self._relative) if values.filled else {}

    def anomaly(self, limit: float, *, is_alike: bool, is_ordinary: bool) -> Anomaly | None:
        """`is_alike` says that earlier pulls were of this kind. If not, only what was all but unknown counts.

        For the newest rows of a table may well differ from the whole: orders that are not shipped yet, say.
        """
        values, norm, rows = self.values, self.norm, len(self.values.cells)
        may_tell = (
            values.empty >= self._fewest_alike
            and norm.presence.pulls
            and (is_alike or not usual(norm.presence, "empty"))
        )
        if may_tell and surprise(norm.presence, "empty", values.empty / rows, rows, EMPTY.drift) > limit:
            places = tuple(place for place, cell in enumerate(values.cells) if cell is None)
            return self._told("null_rate", "empty", EMPTY, places, usual(norm.presence, "empty"))
        if values.filled < FEWEST_ROWS or not norm.traits.pulls:
            return None
        for name, trait in self._in_order():
            share, past = self._shares[name], "longest" if name == "cut" else name
            # What starts from zero soon is many times as large.
            is_rising = (
                name in ("larger", "large", "huge") and norm.traits.pulls < SETTLED and usual(norm.traits, "zero")
            )
            fewest = self._fewest_alike if name in _COINCIDENCES or is_rising else FEWEST_ROWS
            if share * values.filled < fewest or not self._applies(name, is_alike, is_ordinary):
                continue
            if surprise(norm.traits, past, share, values.filled, trait.drift) > limit:
                return self._told("unusual_values", name, trait, values.places(trait.holds), usual(norm.traits, past))
        return self._shift() or self._collapse(limit) if is_ordinary and norm.traits.pulls >= SETTLED else None

    def _in_order(self) -> list[tuple[str, Trait]]:
        """A number that has grown a hundredfold also ends in 00, but that is not what a steward needs to hear."""
        traits = [*TRAITS[self.values.field.kind].items(), *self._relative.items()]
        return sorted(traits, key=lambda entry: entry[0] in _VAGUE)

    def _applies(self, name: str, is_alike: bool, is_ordinary: bool) -> bool:
        norm, field = self.norm, self.values.field
        if name in ("early", "late"):
            return is_ordinary
        if name == "astray" or name.startswith("from "):
            # Hours can only be compared between pulls that each cover a day.
            covers_days = min(norm.ranges.get("span", (0, 0))[0], _figures(self.values).get("span", 0)) > 0.3
            return is_ordinary and norm.traits.pulls >= SETTLED and (name == "astray" or covers_days)
        if name in ("larger", "large", "huge", "outline") and norm.traits.pulls < SETTLED and self._is_serial():
            return False
        if name in ("zero", "small", "smaller", "heaped", *ROUNDNESS) and self._has_faded():
            return False
        if name == "small":
            return self._stand_apart()
        if name == "smaller" and not self._has_shrunk_throughout():
            return False
        if name in ("heaped", "unknown") and self._is_newcomer(name):
            return False
        if name in ("larger", "smaller"):
            return self._shares[name] > 0.5 * len(self.values.magnitudes) / self.values.filled
        if name in ("heaped", "unknown", "zero", "cut", "short", "long", "midnight", "unspaced") and not _is_steady(
            norm
        ):
            return False
        if name == "heaped":
            # Pulls have always had some commonest value, and only one that is well beyond that is a heap.
            if self._shares[name] < 1.3 * usual(norm.traits, "commonest") and field.kind == "number":
                return False
            return norm.traits.pulls >= SETTLED and is_ordinary and not field.is_identifier
        if name == "unknown":
            # Until some pulls have shown otherwise, labels may come in turns, and those with digits may be dates.
            has_digits = any("9" in form for form in norm.outlines.shares)
            may_move_on = norm.traits.pulls < SETTLED and (has_digits or self._shares[name] < 0.98)
            is_label = not field.is_identifier and len(self.values.counts) > 2 and highest(norm.traits, name) < 0.6
            return is_label and not may_move_on
        if name == "outline" and len(norm.outlines.shares) > 2 and self._shares[name] < 0.3:
            return False  # Where there are several ways to write it, there may be one more.
        if name == "outline" and len(norm.outlines.shares) > 4 and len(self.values.outlines) > _MOST_OUTLINES:
            return False  # Digests and free text have no one way.
        if name in ("positive", "negative"):
            return self._has_changed_sign(name)
        if name in ROUNDNESS and len(self.values.counts) < (4 if name == "tens" else 2):
            return False
        return is_alike or usual(norm.traits, name) < 0.005 or name == "outline"

    def _has_faded(self) -> bool:
        """Whether the whole column has been sinking towards zero, pull by pull."""
        ranges, sizes = self.norm.ranges, self.values.magnitudes
        if self.values.field.kind != "number" or "latest" not in ranges or "large" not in ranges:
            return False
        last = max(map(abs, ranges["latest"]))
        return 0 < last < ranges["large"][1] / 4 and (not sizes or last / 20 < percentile(sizes, 0.9) < last / 2)

    def _stand_apart(self) -> bool:
        """Small values in another unit leave a gap below the usual ones. A long lower tail fills it."""
        least, sizes = self.norm.ranges["small"][0], self.values.magnitudes
        below, between = sum(size < least / 4 for size in sizes), sum(least / 4 <= size < 0.8 * least for size in sizes)
        return between < below / 4

    def _has_shrunk_throughout(self) -> bool:
        """A smaller unit also brings the values closer together. Fog and frost do not."""
        least, most = self.norm.ranges.get("spread", (0, 0))
        spread = percentile(self.values.ordered, 0.9) - percentile(self.values.ordered, 0.1)
        return spread <= max(least / 2, most / 8 or self.norm.ranges["middle"][0] / 8)

    def _has_labels(self) -> bool:
        return self.values.field.kind == "text" and sum(shares[0] for shares in self.norm.labels.shares.values()) > 0.9

    def _lost_label(self) -> str | None:
        """The commonest that every pull has had, and that this one lacks."""
        labels, rows = self.norm.labels, self.values.filled
        lost = [
            label for label in labels.shares if label not in self.values.counts and lowest(labels, label) * rows > 4
        ]
        return max(lost, key=lambda label: usual(labels, label), default=None)

    def _is_newcomer(self, name: str) -> bool:
        """One more label, written like the others and replacing none, is a new product or a new version."""
        values, known = self.values, self.norm.labels.shares
        found = set(filter(self._relative[name].holds, values.counts))
        if not self._has_labels() or len(found) != 1 or found <= known.keys() or self._lost_label():
            return False
        form = values.outline_of[found.pop()]
        return form in self.norm.outlines.shares and self._shares[name] < (0.5 if "9" in form else 0.2)

    def _is_serial(self) -> bool:
        """Numbers that count up grow manifold while a table is young."""
        values, largest = self.values, self.norm.ranges.get("largest", (0, 0))[1]
        if values.field.is_identifier or self.name.lower().endswith("_id"):
            return values.field.type == "integer" or (
                values.traits.get("digits") == values.filled and values.ordered[0] > largest
            )
        return values.field.type == "integer" and 0.9 * largest <= values.ordered[0] <= 1.5 * largest

    def _has_changed_sign(self, sign: str) -> bool:
        """Not as a temperature does, which slides through zero, but to one code or to the mirror of the old values."""
        traits, sizes = self.norm.traits, self.norm.ranges.get("middle")
        if not sizes or usual(traits, "negative" if sign == "positive" else "positive") < 0.02:
            return False
        crossed = sorted(abs(x) for x in self.values.counts if x and (x < 0) == (sign == "negative"))
        if self.values.traits[sign] > 0.97 * len(self.values.magnitudes):
            return usual(traits, sign) < 0.2 and percentile(self.values.magnitudes, 0.5) > sizes[0] / 2
        slides = len(crossed) > 2 and percentile(crossed, 0.5) < sum(sizes) / 5
        return usual(traits, sign) < 0.02 and not slides

    def _told(self, check: str, name: str, trait: Trait, places: tuple[int, ...], usually: float) -> Anomaly:
        values, ranges = self.values, self.norm.ranges
        rows, statement = len(values.cells), trait.statement
        example, guess, lost = values.cells[places[0]], trait.guess, None
        if name == "heaped":
            usually = usual(self.norm.labels, label_of(example))
        if name in ("heaped", "unknown") and self._has_labels() and example not in self.norm.labels.shares:
            name, trait, lost = "unknown", self._relative["unknown"], self._lost_label()
            places, statement = values.places(trait.holds), trait.statement
            guess = "Was a label renamed or translated?" if lost else trait.guess
        if name in ("larger", "smaller"):
            statement = times_as_large(_factor(values.magnitudes, *ranges["middle"]), "is usual", 1)
            name, past = f"{name} {self.name}", ""
        else:
            past = f", where {percent(usually) if usually else 'none'} is usual"
        statement += f" in {percent(len(places) / rows)} of the new rows{past}"
        instance = "" if name == "empty" else f", such as {spelt_out(example)}"
        instance += f", while {shown(lost)} is gone" if lost else ""
        return Anomaly(check, name, len(places), rows, statement, guess, self.name, instance, places=places)

    def distance(self) -> float:
        """How far the median is outside its range, measured by that range and the spread within a pull."""
        ranges, values = self.norm.ranges, self.values
        if values.field.kind != "number" or "median" not in ranges or values.field.is_identifier or values.filled < 20:
            return 0
        (low, high), median = ranges["median"], percentile(values.ordered, 0.5)
        # The ranges are rounded.
        reach = high - low + ranges["spread"][1] + abs(high) / 500
        return max(low - median, median - high, 0) / reach if reach else 0

    def _has_moved(self, level: str) -> bool:
        """For a column that has kept its place, pull after pull, much less counts than for one that wanders."""
        norm, values = self.norm, self.values
        (low, high), now = norm.ranges[level], percentile(values.ordered, _LEVELS[level])
        spread, (least, most) = norm.ranges["spread"][1], norm.ranges["median"]
        if most - least > 0.35 * spread or norm.traits.pulls < 6 or values.filled < 50:
            return False
        step = 1 if values.field.type in ("integer", "text") else 0
        # The ends of a distribution jump about, so they count only once they have crossed its middle.
        if (level == "low" and now < least) or (level == "high" and now > most):
            return False
        reach = 1.5 * (high - low) + spread * (0.08 if level == "median" else 0.15) + step + abs(high) / 500
        return max(low - now, now - high) > reach * (0.8 + 6 / norm.traits.pulls)

    def _shift(self) -> Anomaly | None:
        values, norm, rows = self.values, self.norm, len(self.values.cells)
        if len(values.counts) < 5 or "median" not in norm.ranges or values.field.is_identifier or not _is_steady(norm):
            return None
        is_far = len(values.counts) >= 10 and self.distance() > 0.8 + 6 / norm.traits.pulls
        if not (level := "median" if is_far else next(filter(self._has_moved, _LEVELS), None)):
            return None
        (low, high), now = norm.ranges[level], rounded(percentile(values.ordered, _LEVELS[level]))
        words, guess = (
            (("longer", "shorter"), "Has its format changed?")
            if values.field.kind == "text"
            else (("higher", "lower"), "Has its unit changed, or were the rows filtered?")
        )
        statement = f"is far {words[now < high]} in the new rows than in any earlier pull"
        figure = "median" if level == "median" else f"{_LEVELS[level] * 100:.0f}th percentile"
        instance = f": its {figure} is {spelt_out(now)}, where {spelt_out(low)} to {spelt_out(high)} is usual"
        return Anomaly("unusual_values", "shift", rows, rows, statement, guess, self.name, instance)

    def _collapse(self, limit: float) -> Anomaly | None:
        values, rows = self.values, len(self.values.cells)
        if len(values.counts) > 1 or values.field.kind == "time" or values.field.is_identifier:
            return None
        if values.filled < self._fewest_alike or self._has_faded():
            return None
        if not _is_steady(self.norm) or surprise(self.norm.traits, "commonest", 1, values.filled, 0.08) <= limit:
            return None
        statement, instance = "has the same value in every new row", f": {spelt_out(next(iter(values.counts)))}"
        guess = "Is it a default, or is the source stuck?"
        return Anomaly("unusual_values", "constant", values.filled, rows, statement, guess, self.name, instance)

    def new_mix(self, limit: float) -> Anomaly | None:
        """For a column of a few values, such as true and false, whose shares have kept still."""
        values, labels, rows = self.values, self.norm.labels, len(self.values.cells)
        if labels.pulls < SETTLED or values.filled < 50 or values.field.is_identifier:
            return None
        steady = [label for label in labels.shares if lowest(labels, label) > 0.02 and has_kept_still(labels, label)]
        if not 2 <= len(steady) <= _FEW_LABELS or sum(usual(labels, label) for label in steady) < 0.9:
            return None
        counts = {label_of(value): count for value, count in values.counts.items()}
        label = max(steady, key=lambda label: abs(self._surprise_of(label, counts)))
        if abs(self._surprise_of(label, counts)) <= limit:
            return None
        share, usually = counts.get(label, 0) / values.filled, usual(labels, label)
        statement = f"has one of its values in {percent(share)} of the new rows, where {percent(usually)} is usual"
        instance = f": {shown(label) if values.field.kind == 'text' else label}"
        guess = "Is it a default, or has the meaning of its values changed?"
        return Anomaly(
            "unusual_values", "mix", round(abs(share - usually) * rows), rows, statement, guess, self.name, instance
        )

    def missing_hours(self, limit: float) -> Anomaly | None:
        traits, filled = self.norm.traits, self.values.filled
        for name in (name for name in self._shares if name.startswith("from ") and not self._shares[name]):
            is_due = has_kept_still(traits, name) and self._applies(name, is_alike=True, is_ordinary=True)
            if is_due and -surprise(traits, name, 0, filled, 0.05, spells=0) > limit:
                share, rows = usual(traits, name), len(self.values.cells)
                hours = TRAITS["time"][name].statement.removeprefix("is ")
                statement = f"is never {hours} in the new rows, where {percent(share)} is usual"
                guess = "Was the export made early, or has its time zone changed?"
                return Anomaly("unusual_values", name, round(share * rows), rows, statement, guess, self.name)
        return None

    def has_become(self, other: "NewValues") -> bool:
        """Whether it has the values of another column, which has kept its place and has never been like it."""
        mine, theirs = self.norm.ranges, other.norm.ranges
        if self.values.filled < 20 or len(self.values.counts) < 5 or self.norm.traits.pulls < SETTLED:
            return False
        for level in _LEVELS.keys() & mine.keys() & theirs.keys():
            (low, high), (least, most) = mine[level], theirs[level]
            gap, now = max(low - most, least - high), percentile(self.values.ordered, _LEVELS[level])
            if gap > mine["spread"][1] / 10 and max(low - now, now - high) > gap / 2:
                return True
        return False

    def _surprise_of(self, label: str, counts: dict[str, int]) -> float:
        rows = self.values.filled
        return surprise(self.norm.labels, label, counts.get(label, 0) / rows, rows, 0.055, spells=0)

    def missing_group(self, limit: float) -> Anomaly | None:
        values, labels = self.values, self.norm.labels
        if values.field.kind != "text" or labels.pulls < SETTLED or not values.filled or len(values.counts) < 2:
            return None
        for label in sorted(labels.shares.keys() - values.counts.keys(), key=lambda label: -lowest(labels, label))[:1]:
            # A small group may come and go, unless it has been there for long, and always of one size.
            is_fixture = labels.pulls >= 2 * SETTLED and lowest(labels, label) > 0.6 * highest(labels, label)
            is_large = lowest(labels, label) > max(0.15, 20 / values.filled)
            if is_large or -surprise(labels, label, 0, values.filled, 0.02 if is_fixture else 0.05) > limit:
                share, rows = usual(labels, label), len(values.cells)
                statement = f"lacks a value that every earlier pull had, usually in {percent(share)} of the new rows"
                guess, missing = "Is part of the source missing, or filtered out?", round(share * rows)
                return Anomaly(
                    "missing_group", "group", missing, rows, statement, guess, self.name, f": {shown(label)}"
                )
        return None

    def learned(self, *, is_news: bool, is_backfill: bool) -> ColumnNorm:
        """After news, the past is what it has become. Otherwise one approved leap would excuse every later one."""
        values, norm, rows = self.values, self.norm.model_copy(), len(self.values.cells)
        # What is too small to be judged must not excuse the next pull.
        if rows >= FEWEST_ROWS or not norm.presence.pulls:
            norm.presence = taught(norm.presence, {"empty": values.empty / (rows or 1)}, rows)
        filled, is_time = values.filled, values.field.kind == "time"
        if not filled or (is_time and is_backfill and norm.ranges):
            return norm
        outlines = {outline: count / filled for outline, count in values.outlines.most_common(_MOST_OUTLINES)}
        norm.outlines = taught(norm.outlines, outlines, filled, _MOST_OUTLINES) if outlines else norm.outlines
        if filled < FEWEST_ROWS and norm.traits.pulls:
            return norm
        if is_news or filled >= 10 or not norm.ranges:
            norm.ranges = dict(norm.ranges)
            for name, figure in _figures(values).items():
                low, high = norm.ranges.get(name, (figure, figure))
                norm.ranges[name] = min(low, figure), max(high, figure)
            if "span" in norm.ranges:
                norm.ranges["latest"] = percentile(values.ordered, 0.1) // 10 * 10, values.ordered[-1] // 10 * 10
            elif values.field.kind == "number" and not values.field.is_sensitive:
                norm.ranges["latest"] = (
                    rounded(percentile(values.ordered, 0.1), 2),
                    rounded(percentile(values.ordered, 0.9), 2),
                )
        if not values.field.is_sensitive and not is_time and values.field.type != "json":
            most = _MOST_LABELS if values.field.kind == "text" else _MOST_NUMBERS
            labels = {
                label: count / filled
                for value, count in values.commonest[:most]
                # A value that only one row has is no label, and may tell who that is.
                if len(label := label_of(value)) <= _LONGEST_LABEL and (count > 1 or label in norm.labels.shares)
            }
            norm.labels = taught(norm.labels, labels, filled, most)
        shares = self._shares
        # If news follows news, it is the way of this column to bring what it never has.
        if not norm.traits.pulls or (is_news and not norm.was_news):
            shares = _shares(values, _against(values, norm))
        norm.was_news = is_news and bool(norm.traits.pulls)
        norm.traits = taught(norm.traits, shares, filled)
        return norm
