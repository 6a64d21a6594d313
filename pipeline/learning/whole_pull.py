"""A pull as a whole, against earlier ones: its size, rows that come again, and a table that dwindles."""

from collections.abc import Callable, Sequence
from datetime import date
from math import exp, log, prod, sqrt
from statistics import median
from zlib import crc32

from pipeline.learning.habits import highest, surprise, taught
from pipeline.learning.observations import Anomaly, Field, PullSample
from pipeline.profiles import Norm
from pipeline.wording import count, percent, shown

_PULLS_KEPT, _WITNESSES = 30, 12
_FEWEST_REPEATS = 10
_LARGE_PULL = 5000
_WEEK, _SATURDAY = 7, 5


def is_first_weekend(norm: Norm, fields: Sequence[Field], pull: PullSample) -> bool:
    """Whether its new rows are of one Saturday or Sunday, before a whole week has been seen."""
    if len(norm.sizes.get(pull.series or "", ())) > _WEEK:
        return False
    for field in (field for field in fields if field.kind == "time"):
        days = sorted(time[:10] for time in pull.new.get(field.name, ()) if time)
        if days and (day := days[len(days) // 10]) == days[len(days) * 9 // 10]:
            return date.fromisoformat(day).weekday() >= _SATURDAY
    return False


def usual_size(norm: Norm, pull: PullSample) -> int:
    return round(median(norm.sizes.get(pull.series or "") or [0]))


def unusual_size(norm: Norm, pull: PullSample, tolerated: float) -> Anomaly | None:
    """`tolerated` is the share by which even the steadiest pulls may fall short of the smallest."""
    sizes = norm.sizes.get(pull.series or "", [])
    is_snapshot = pull.series == "complete" and pull.matched > pull.rows / 2
    fewest_known = 5 if pull.pulled_at else 2
    if len(sizes) < (1 if is_snapshot else fewest_known):
        return None
    least, usual, most = min(sizes), usual_size(norm, pull), max(sizes)
    recent = sorted(sizes[-12:])
    low = recent[len(recent) // 4]
    # A cursor brings more the longer it has waited.
    pace = 1.0
    if pull.pulled_at and norm.pulled_at and norm.pauses:
        pace = max((pull.pulled_at - norm.pulled_at).total_seconds(), 1) / max(median(norm.pauses), 1)
    # How far sizes may still stray: more while few are known, or they are small, or have varied.
    doubt = 1 if is_snapshot else exp(1.5 / len(sizes) + 1.5 / sqrt(low) + log(median(recent) / low))
    # The tolerance already allows for what steady sizes do.
    floor = low / min(doubt, max(1, doubt**2 / 2))
    is_too_small = pull.rows < (1 - tolerated) * min(least * 1.4, floor) * min(pace, 1) and pull.rows < 0.9 * least
    ceiling = most * doubt * max(pace, 1) * (1 if is_snapshot else 1.1)
    if is_too_small:
        off, among, guess = low - pull.rows, low, "Was the export cut short?"
    elif len(sizes) >= 5 and pull.rows * (1 - tolerated) > ceiling:
        off, among, guess = pull.rows - most, pull.rows, "Does it repeat rows, or cover more than it should?"
    else:
        return None
    statement = f"The pull brought {count(pull.rows)}, where {usual:,} are usual"
    return Anomaly("volume", "size", round(off), round(among), statement, guess)


class Repeats:
    """New rows that, but for their keys, are those of an earlier pull or of each other."""

    def __init__(self, fields: Sequence[Field], pull: PullSample, norm: Norm) -> None:
        compared = [f for f in fields if not (f.is_key or f.is_sensitive) and f.name in pull.new]
        content = [pull.new[f.name] for f in compared]
        sums = [crc32(repr(row).encode(errors="replace")) for row in zip(*content, strict=True)]
        self._norm, self._rows, self._sums, self._inserted = norm, len(sums), set(sums), pull.inserted
        # The share of the new rows that repeat another new row.
        self._twins = 1 - len(self._sums) / len(sums) if sums else 0
        self._is_estimate = len(sums) < pull.inserted
        variety = {f.name: len(set(pull.new[f.name])) for f in compared if f.type != "json"}
        by_variety = sorted(variety, key=lambda name: -variety[name])
        # In a large pull, a few values must select few rows.
        enough = len(sums) * (0.3 if pull.inserted < _LARGE_PULL else 0.9)
        if pull.count_twins and self._is_estimate and len(variety) > 1 and variety[by_variety[0]] > enough:
            self._twins = pull.count_twins(by_variety)
        # Rows that are often alike within a pull say nothing by being alike in two.
        self._is_telling = len(content) > 1 and len(self._sums) >= _FEWEST_REPEATS and self._twins < 0.1
        # Few columns with few values each must repeat, once there are rows enough.
        self._could_differ = len(content) > 1 and prod(len(set(cells)) for cells in content) > 20 * len(sums)
        # Under a key such as day and product, the same rows may be due every day.
        self._may_recur = sum(field.is_key for field in fields) > 1 and norm.new_rows.pulls < 3
        # The share of an earlier pull's rows that come again, for the pull of which most do.
        self._again = max((len(self._sums.intersection(old)) / len(old) for old in norm.witnesses), default=0)

    def anomaly(self, limit: float) -> Anomaly | None:
        habit, rows = self._norm.new_rows, self._inserted
        # Two samples of the same rows overlap only in part, which is enough where no two rows are alike.
        enough = 0.7 if len(self._sums) < self._rows else max(0.25, 0.6 * self._rows / (rows or 1))
        if self._is_telling and not self._may_recur and self._again >= enough and highest(habit, "again") < enough / 3:
            statement = "The new rows repeat those of an earlier pull, under other keys"
            return Anomaly("repeated_rows", "again", rows, rows, statement, "Was it sent twice, or numbered anew?")
        is_new = 3 * habit.rows >= self._rows and highest(habit, "twins") < 0.15
        have_differed = habit.pulls >= 2 and highest(habit, "twins") < 0.02
        is_plain = (self._could_differ or have_differed) and self._twins * self._rows >= _FEWEST_REPEATS
        drift = 0.05 if highest(habit, "twins") > 0.002 else 0.015
        if is_new and is_plain and surprise(habit, "twins", self._twins, self._rows, drift) > limit:
            share = f"About {percent(self._twins)}" if self._is_estimate else percent(self._twins)
            statement = f"{share} of the new rows repeat another new row in all but the key"
            guess = "Has a join at the source multiplied them?"
            return Anomaly("repeated_rows", "twins", round(self._twins * rows), rows, statement, guess)
        return None

    def teach(self, norm: Norm) -> None:
        norm.new_rows = taught(norm.new_rows, {"again": self._again, "twins": self._twins}, self._rows)
        if self._is_telling:
            norm.witnesses = [*norm.witnesses, sorted(self._sums)[:_WITNESSES]][-_PULLS_KEPT:]


def _undone_share(pull: PullSample) -> float:
    return pull.undoing.undone / pull.undoing.changed if pull.undoing.undone >= _FEWEST_REPEATS else 0


def reversion(norm: Norm, pull: PullSample) -> Anomaly | None:
    version, changed, undone, _ = pull.undoing
    # Where rows switch between a few states, many are always going back to one.
    if _undone_share(pull) < 0.9 or highest(norm.updated_rows, "undone") > 0.3:
        return None
    statement = f"{count(undone)} would go back to how they were before version {version}"
    return Anomaly("reverted_rows", "undone", undone, changed, statement, "Was an old export sent again?")


def vanished_group(norm: Norm, pull: PullSample) -> Anomaly | None:
    if not pull.vanished or pull.vanished[0] in norm.losing_labels:
        return None
    column, label, rows = pull.vanished
    known = norm.columns[column].labels.shares if column in norm.columns else {}
    arrivals = pull.new.get(column, ())
    if pull.inserted > rows / 4 and sum(value not in known for value in arrivals) > 0.8 * len(arrivals):
        return None  # A window that moves on, as one day takes the place of another.
    statement, guess = f"would lose all {count(rows)} that have one value", "Is part of the source missing?"
    return Anomaly("missing_group", "vanished", rows, pull.published, statement, guess, column, f": {shown(label)}")


def note_pull(norm: Norm, pull: PullSample) -> None:
    if pull.series and pull.rows:
        norm.sizes = norm.sizes | {pull.series: [*norm.sizes.get(pull.series, ()), pull.rows][-_PULLS_KEPT:]}
    if pull.pulled_at and norm.pulled_at:
        norm.pauses = [*norm.pauses, (pull.pulled_at - norm.pulled_at).total_seconds()][-_PULLS_KEPT:]
    norm.pulled_at = pull.pulled_at or norm.pulled_at
    norm.updated_rows = taught(norm.updated_rows, {"undone": _undone_share(pull)}, pull.undoing.changed)
    if pull.vanished:
        norm.losing_labels = sorted({*norm.losing_labels, pull.vanished[0]})


def erosion(norm: Norm, before: int, after: int, tolerated: Callable[[int, int], bool]) -> tuple[Anomaly | None, Norm]:
    """A table that shrinks run after run, each time by less than would be held. Also returns what that teaches."""
    if after > 0.99 * before or not before:
        return None, norm.model_copy(update={"peak": 0 if after > before else norm.peak})
    peak = max(norm.peak, before)
    fall = 1 - after / peak
    if tolerated(peak - after, peak) or fall <= 1.5 * norm.deepest_fall:
        return None, norm.model_copy(update={"peak": peak})
    if peak == before:  # One large step is for `deletion_limit` to judge.
        return None, norm.model_copy(update={"peak": 0})
    statement = f"The table has shrunk run after run, from {peak:,} to {count(after)} ({percent(fall)})"
    found = Anomaly("erosion", "erosion", peak - after, peak, statement, "Is the source losing rows?")
    return found, norm.model_copy(update={"peak": 0, "deepest_fall": fall})
