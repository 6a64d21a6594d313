"""One column of the updated rows, against their own published values."""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import ne
from typing import Any, NamedTuple

from pipeline.learning.column_values import Values, percentile, rounded, times_as_large
from pipeline.learning.habits import FEWEST_ROWS, highest, surprise, taught, usual
from pipeline.learning.observations import Anomaly, Field, PullSample
from pipeline.learning.traits import CENTURY, CUT_OFF, EMPTY, HOURS, NEW_LABELS, ROUNDNESS, STUCK, TRAITS, UNIT
from pipeline.profiles import ColumnNorm, Habit, label_of
from pipeline.wording import count, spelt_out

# From so many pulls on, that a column has not changed says that it does not.
_KNOWN_TO_STAY = 2
_LEAP = 4
_MISALIGNED = "Was it sorted or shifted without the other columns?"


class Change(NamedTuple):
    """Like a `Trait`, but of what happens to a value, and with the number of sampled rows that show it."""

    name: str
    statement: str
    guess: str
    drift: float
    # Of the old and the new value.
    holds: Callable[[Any, Any], object]
    rows: int


class UpdatedColumn:
    def __init__(self, field: Field, pull: PullSample, norm: ColumnNorm) -> None:
        self.field, self.pull, self.habit, self._norm = field, pull, norm.changes, norm
        # Old and new values: of all sampled rows, of those where they differ, and of those where both are filled too.
        self._all = list(zip(pull.before.get(field.name, ()), pull.after.get(field.name, ()), strict=True))
        self._changed = [(old, new) for old, new in self._all if old != new]
        self._old, self._new = self._sides(self._changed)
        self._pairs = [(old, new) for old, new in self._changed if old in self._old.counts and new in self._new.counts]
        # The sample stands for all updated rows, and so for this many of those that were compared.
        self._rows = round(pull.matched * len(self._all) / pull.updated) if self._all else pull.matched
        self._changes = list(self._measure()) if self._changed else []

    def _sides(self, pairs: list[tuple[Any, Any]]) -> tuple[Values, Values]:
        return Values(self.field, [old for old, _ in pairs]), Values(self.field, [new for _, new in pairs])

    def _where(
        self, name: str, statement: str, guess: str, drift: float, holds: Callable[[Any, Any], object]
    ) -> Change:
        return Change(name, statement, guess, drift, holds, sum(1 for pair in self._pairs if holds(*pair)))

    def _measure(self) -> Iterator[Change]:
        """Where several are unusual at once, the first is told."""
        emptied = self._new.empty - self._old.empty
        yield Change("empty", "has become empty", EMPTY.guess, EMPTY.drift, lambda _, new: new is None, emptied)
        if not self._pairs:
            return
        kind = self.field.kind
        is_quantity = kind == "number" and not self.field.is_identifier
        if is_quantity:
            yield from self._factor()
        if kind != "other":
            yield from self._shuffle()
        # Values that fill a gap are no change of form.
        old, new = self._sides(self._pairs)
        gains = list(self._gained_traits(old, new))
        yield from (gain for gain in gains if gain.name not in ROUNDNESS)
        if is_quantity:
            yield self._where("grown", "has leapt up", UNIT, 0.04, self._leaps)
            yield self._where("shrunk", "has leapt down", UNIT, 0.04, lambda a, b: self._leaps(b, a))
        yield from (gain for gain in gains if gain.name in ROUNDNESS and len(old.counts) > 2)
        if kind == "number":
            yield from self._jumps(old, new)
        if kind == "time":
            yield self._where("years", "has moved by decades", CENTURY, 0.02, _are_decades_apart)
            yield self._where("back", "has gone back in time", "Is the export stale?", 0.05, lambda a, b: b < a)
        else:
            if kind == "text":
                yield from self._of_texts(old, new)
            yield from self._heap(old, new)
        if not self._has_been_seen_to_change and self.pull.matched >= max(20, self.pull.published / 2):
            yield from self._throughout(old, new)

    def _gained_traits(self, old: Values, new: Values) -> Iterator[Change]:
        for name, trait in TRAITS[self.field.kind].items():
            gain, drift = new.traits[name] - old.traits[name], trait.drift
            if name != "zero":
                gain -= old.traits.get("zero", 0)  # What was zero, and is no longer, has only begun to count.
            elif usual(self._norm.traits, "zero") > 0.5:
                drift += 0.15  # Values come and go where most rows are, as rain does at zero.
            if gain > 0 and name not in HOURS:
                yield Change(name, f"now {trait.statement}", trait.guess, drift, _gained(trait.holds), gain)

    def _leaps(self, smaller: float, larger: float) -> bool:
        # A small count leaps by itself, as from 1 to 6.
        noise = 30 if self.field.type == "integer" else 0
        return bool(smaller) and abs(larger) > max(_LEAP * abs(smaller), noise)

    def _jumps(self, old: Values, new: Values) -> Iterator[Change]:
        if len(old.counts) < 2 * FEWEST_ROWS:
            return
        # Only against the others, since all may rise at once.
        step = percentile(new.ordered, 0.5) - percentile(old.ordered, 0.5)
        far = max((percentile(old.ordered, 0.75) - percentile(old.ordered, 0.25)) / 2, abs(step))
        statement = "has jumped to where other rows are"
        yield self._where("jumped", statement, _MISALIGNED, 0.1, lambda a, b: abs(b - a - step) > far)

    def _of_texts(self, old: Values, new: Values) -> Iterator[Change]:
        yield self._where("cut", "has lost its end", CUT_OFF, 0.05, str.startswith)
        yield self._where("beheaded", "has lost its start", "Was it read as a number?", 0.03, str.endswith)
        if 2 < len(old.counts) <= old.filled / 3 and len(new.counts) > 2:
            yield self._where("recoded", "has a new label", NEW_LABELS, 0.07, lambda _, b: b not in old.counts)

    def _heap(self, old: Values, new: Values) -> Iterator[Change]:
        if len(old.counts) < max(FEWEST_ROWS, old.filled / 4):
            return
        value, rows = new.commonest[0]
        if rows > max(3 * max(old.counts.values()), new.filled / 4):
            yield self._where("heaped", "has turned into one and the same value", STUCK, 0.07, lambda _, b: b == value)

    def _throughout(self, old: Values, new: Values) -> Iterator[Change]:
        """What no ordinary day does to every row of a table, and so needs no history."""
        share, value = len(self._pairs) / self._rows, new.commonest[0][0]
        if len(new.counts) == 1 and self.field.kind != "number":
            had = usual(self._norm.labels, label_of(value))
            # The time of an export is the same in every row, but so it was before.
            if share > 0.15 and share + had > 0.93 and (had > 0.05 or len(old.counts) > len(self._pairs) / 4):
                statement, guess = "has turned into the value that all others have", "Was it reset to a default?"
                yield self._where("levelled", statement, guess, 0.03, ne)
        elif share > 0.97 and old.counts.keys() == new.counts.keys() and len(set(self._pairs)) == len(old.counts) < 5:
            yield self._where("exchanged", "has exchanged its values", "Has their meaning been reversed?", 0.03, ne)

    @property
    def _has_been_seen_to_change(self) -> bool:
        return self.habit.pulls >= _KNOWN_TO_STAY and usual(self.habit, "rewritten") > 0.1

    def _factor(self) -> Iterator[Change]:
        """Values that were all multiplied by about the same number."""
        ratios = sorted(new / old for old, new in self._pairs if old and new)
        factor = percentile(ratios, 0.5) if ratios else 1
        if factor <= 0 or 2 / 3 < factor < 1.5:
            return
        tolerance = 0.01 if 1 / _LEAP < factor < _LEAP else 0.25

        def holds(old: float, new: float) -> bool:
            return bool(old and new and abs(new / old / factor - 1) < tolerance)

        # From 1 to 2 is no factor.
        if len({old for old, new in self._pairs if holds(old, new)}) > 2:
            digits = 3 if rounded(percentile(ratios, 0.25)) == rounded(percentile(ratios, 0.75)) else 2
            # Named for its size, so that approving one factor excuses no other.
            yield self._where(f"times {factor:.0e}", times_as_large(factor, "it was", digits), UNIT, 0.03, holds)

    def _shuffle(self) -> Iterator[Change]:
        """The same values as before, at other keys. Labels that change in step, and ranks, do that by right."""
        old, new, lost = self._old, self._new, len(self._pairs)
        is_varied = len(old.counts) > lost / 4
        if self.field.type == "integer" and is_varied and old.ordered[-1] - old.ordered[0] < 2 * self.pull.matched:
            return
        if len(self._all) == self.pull.updated:
            is_same = (old.counts & new.counts).total() >= (0.97 * lost if is_varied else lost) - 1
        else:
            # A sample cannot show it, and reading every row is only worth it for a surprise.
            is_usual = self.habit.pulls >= _KNOWN_TO_STAY and usual(self.habit, "rewritten") > 0.3
            is_same = lost > self._rows / 4 and not is_usual and self.pull.keeps_values(self.field.name)
        if is_same and len(old.counts) >= FEWEST_ROWS:
            yield self._where("shuffled", "has another row's value", _MISALIGNED, 0.06, ne)

    def anomaly(self, limit: float, usual_size: int) -> Anomaly | None:
        habit, rows = self.habit, self._rows
        for change in self._changes:
            if change.rows < FEWEST_ROWS or (change.name in ("jumped", "back") and not self._has_been_seen_to_change):
                continue
            among = rows
            if change.name.startswith("times") and change.rows >= 20 and not highest(habit, change.name):
                among = len(self._changed)  # One factor in so many is no chance, however large the table.
            if surprise(habit, change.name, change.rows / among, among, change.drift) > limit:
                return self._told(change)
        return self._rewriting(limit, usual_size)

    def _rewriting(self, limit: float, usual_size: int) -> Anomaly | None:
        """Far more of its values change than ever have, in whatever way."""
        habit, rewritten = self.habit, len(self._pairs)
        # A small pull may be one deliberate correction and nothing else, so it is measured against a usual one.
        in_usual_pull = (usual_size or self.pull.published) * len(self._all) // (self.pull.updated or 1)
        among = max(self._rows, in_usual_pull)
        if rewritten < 2 * FEWEST_ROWS:
            return None
        if habit.pulls < _KNOWN_TO_STAY and not (rewritten > among / 2 and self._is_lasting()):
            return None
        if surprise(habit, "rewritten", rewritten / among, among, 0.04) <= limit:
            return None
        how = "seldom changes so much" if highest(habit, "rewritten") else "has not changed before"
        guess = "Was it corrected on purpose, or does it no longer line up with its keys?"
        return self._told(Change("rewritten", f"{how}, and is rewritten", guess, 0, ne, rewritten))

    def _is_lasting(self) -> bool:
        """Whether its values look like what seldom changes: names, or dates that are not moving on to the present."""
        old, new = self._old, self._new
        if min(len(old.counts), len(new.counts)) < len(self._pairs) / 2:
            return False
        if self.field.kind == "time":
            return percentile(new.ordered, 0.75) < old.ordered[-1] and any(b < a for a, b in self._pairs)
        text = "".join(islice(old.counts, 20)) if self.field.kind == "text" else "0"
        return sum(map(str.isdigit, text)) < len(text) / 4

    def _told(self, change: Change) -> Anomaly:
        pull, candidates = self.pull, set(self._changed if change.name == "empty" else self._pairs)
        places = tuple(n for n, pair in enumerate(self._all) if pair in candidates and change.holds(*pair))
        rows = round(len(places) * pull.updated / len(self._all))
        about = "about " if len(self._all) != pull.updated else ""
        extent = f"all {count(rows)}" if rows == pull.matched else f"{about}{rows:,} of {count(pull.matched)}"
        old, new = self._all[places[0]]
        return Anomaly(
            "null_rate" if change.name == "empty" else "rewritten_values",
            change.name,
            rows,
            pull.matched,
            f"{change.statement} in {extent}",
            change.guess,
            self.field.name,
            "" if new is None else f", such as {spelt_out(old)} to {spelt_out(new)}",
            is_update=True,
            places=places,
        )

    def took_values_of(self, other: "UpdatedColumn") -> bool:
        same = sum(mine[1] == theirs[0] != mine[0] for mine, theirs in zip(self._all, other._all, strict=True))
        return same > len(self._changed) / 2

    def learned(self, habit: Habit) -> Habit:
        if self._rows < FEWEST_ROWS:
            return habit
        counts = {change.name: change.rows for change in self._changes} | {"rewritten": len(self._pairs)}
        shares = {name: rows / self._rows for name, rows in counts.items() if rows > 0}
        return taught(habit, shares, self._rows, most=30)


def _are_decades_apart(one: str, other: str) -> bool:
    return abs(int(one[:4]) - int(other[:4])) > 15


def _gained(holds: Callable[[Any], object]) -> Callable[[Any, Any], object]:
    return lambda old, new: holds(new) and not holds(old)
