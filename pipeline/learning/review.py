"""Puts one pull through every measure, and works out what it would teach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from pipeline.learning import probation, whole_pull
from pipeline.learning.habits import FEWEST_ROWS, limit_for
from pipeline.learning.new_rows import SETTLED, NewValues
from pipeline.learning.observations import Anomaly, Field, PullSample
from pipeline.learning.traits import Values
from pipeline.learning.updated_rows import UpdatedValues
from pipeline.profiles import ColumnNorm, Norm, Probation

# Fewer new rows than this cannot show what an edited column is like from now on.
_ENOUGH_TO_RELEARN = 20


class Review:
    def __init__(self, fields: Sequence[Field], pull: PullSample, norm: Norm, size_tolerance: float = 0.5) -> None:
        self.pull, self._norm, self._limit = pull, norm, limit_for(len(fields))
        self.values = {field.name: Values(field, pull.new.get(field.name, ())) for field in fields}
        self._fields = {field.name: field for field in fields}
        past = {field.name: _past_of(field, norm) for field in fields}
        # The user's own edit explains whatever these now do.
        self.edited = {name for name, known in past.items() if known.definition != self._fields[name].definition}
        self._usual_size = whole_pull.usual_size(norm, pull)
        # Whether it should be like earlier pulls in its size and its groups.
        self._is_comparable = pull.series is not None and not whole_pull.is_first_weekend(norm, fields, pull)
        self._is_one_moment = any(
            f.is_key and f.kind == "time" and len(self.values[f.name].counts) == 1 for f in fields
        )
        self._new = {
            name: NewValues(values, past[name], is_one_moment=self._is_one_moment)
            for name, values in self.values.items()
        }
        self._updated = {f.name: UpdatedValues(f, pull, past[f.name]) for f in fields if not f.is_key}
        self._repeats = whole_pull.Repeats(fields, pull, norm)
        self.anomalies = [*self._of_whole(size_tolerance), *self._of_columns()]

    def _of_whole(self, size_tolerance: float) -> Iterator[Anomaly]:
        if len(self.edited) < len(self._fields):
            size = whole_pull.unusual_size(self._norm, self.pull, size_tolerance) if self._is_comparable else None
            repeats = None if self.edited else self._repeats.anomaly(self._limit)
            reversion = None if self.edited else whole_pull.reversion(self._norm, self.pull)
            yield from filter(None, (reversion, repeats, size))

    def _new_values(self, name: str, norm: ColumnNorm) -> NewValues:
        known = self._new[name]
        return known if known.norm is norm else NewValues(self.values[name], norm, is_one_moment=self._is_one_moment)

    def _of_updated(self, name: str, norm: ColumnNorm) -> Anomaly | None:
        if not (updated := self._updated.get(name)):
            return None
        updated = updated if updated.habit is norm.changes else UpdatedValues(updated.field, self.pull, norm)
        return updated.anomaly(self._limit, self._usual_size)

    def _of_new(self, name: str, norm: ColumnNorm) -> Anomaly | None:
        new, usual_size = self._new_values(name, norm), self._usual_size
        is_alike = norm.presence.pulls >= SETTLED or usual_size / 3 < self.pull.inserted < usual_size * 3
        found = new.anomaly(self._limit, is_alike=is_alike, is_ordinary=self.pull.series is not None)
        if found or not self._is_comparable or self.edited:
            return found
        return new.missing_group(self._limit) or new.new_mix(self._limit) or new.missing_hours(self._limit)

    def _of_columns(self) -> Iterator[Anomaly]:
        pull, found, groups = self.pull, {}, []
        judged, is_ordinary = [name for name in self._fields if name not in self.edited], pull.series is not None
        for name in judged:
            norm = self._new[name].norm
            anomaly = self._of_updated(name, norm) or self._of_new(name, norm)
            if anomaly and anomaly.check == "missing_group":
                groups.append(anomaly)
            elif anomaly:
                found[name] = anomaly
        if groups:  # Without one group, the others have new shares.
            found = {name: anomaly for name, anomaly in found.items() if anomaly.trait != "mix"}
        suspects = [name for name in judged if name in found or (is_ordinary and self._new[name].distance() > 0.1)]
        told: set[str] = set()
        for one, other in combinations(suspects[:12], 2):
            if not told & {one, other} and (swap := self._swap(one, other, found.get(one) or found.get(other))):
                told |= {one, other}
                yield swap
        yield from (anomaly for name, anomaly in found.items() if name not in told)
        if is_ordinary and not self.edited:
            yield from filter(None, [whole_pull.vanished_group(self._norm, pull)])
        yield from groups
        yield from self._copies([name for name in judged if name not in found and name not in told])

    def _copies(self, names: Sequence[str]) -> Iterator[Anomaly]:
        alike: dict[tuple[object, ...], list[str]] = {}
        for name in (name for name in names if self._fields[name].kind == "number"):
            alike.setdefault(tuple(self.values[name].cells), []).append(name)
        for cells, (first, *rest) in alike.items():
            for one, other in (pair for name in rest for pair in ((first, name), (name, first))):
                if self._new[one].has_become(self._new[other]):
                    statement, guess = f"equals {other} in every new row", "Is it filled from the wrong column?"
                    yield Anomaly("unusual_values", f"copy {one}", len(cells), len(cells), statement, guess, one)
                    break

    def _swap(self, one: str, other: str, sign: Anomaly | None) -> Anomaly | None:
        """Two columns that are each unlike their own past, and like the other's."""
        first, second = self._new[one], self._new[other]
        if first.values.field.kind != second.values.field.kind:
            return None
        if sign and sign.is_update:
            a, b = self._updated.get(one), self._updated.get(other)
            is_swap = bool(a and b and a.took_values_of(b) and b.took_values_of(a))
        else:
            crossed = [NewValues(first.values, second.norm), NewValues(second.values, first.norm)]
            is_swap = all(
                column.values.filled
                and column.distance() < 0.1
                and not column.anomaly(self._limit, is_alike=True, is_ordinary=True)
                for column in crossed
            )
            if not sign:
                is_settled = min(first.norm.traits.pulls, second.norm.traits.pulls) >= SETTLED
                is_swap = is_swap and is_settled and min(first.distance(), second.distance()) > 0.1
                is_swap = is_swap and min(len(first.values.counts), len(second.values.counts)) > 2
        if not is_swap:
            return None
        rows = len(first.values.cells)
        return replace(
            sign or Anomaly("unusual_values", "", rows, rows, "", ""),
            trait=f"swapped {one}",
            column=one,
            others=(other,),
            statement="each look like the other",
            instance="",
            guess="Were they swapped?",
        )

    def teach(self, norm: Norm) -> Norm:
        """The norm once this pull is published. In a run of several, `norm` has what the earlier ones taught."""
        news = {name for anomaly in self.anomalies for name in (anomaly.column, *anomaly.others)}
        taught, columns = norm.model_copy(), {}
        for name, field in self._fields.items():
            past = self._new[name].norm if norm is self._norm else _past_of(field, norm)
            if past.definition != field.definition and len(self.values[name].cells) < _ENOUGH_TO_RELEARN:
                past = ColumnNorm(type=field.type, changes=past.changes)
            column = self._learned(name, past, is_news=name in news or name in self.edited)
            if name in self.edited:
                column.probations = {}
            elif name in news or past.probations:
                column = self._on_probation(name, past, column, is_news=name in news)
            column.definition, columns[name] = field.definition, column
        taught.columns = columns
        self._repeats.teach(taught)
        whole_pull.note_pull(taught, self.pull)
        return taught

    def _learned(self, name: str, past: ColumnNorm, *, is_news: bool = False) -> ColumnNorm:
        new = self._new_values(name, past)
        if new.values.filled < FEWEST_ROWS and any(
            a.column == name and a.trait.startswith("times") for a in self.anomalies
        ):
            # New rows will come in the unit that the published ones now have.
            new = NewValues(Values(self._fields[name], self.pull.after[name]), past)
        column = new.learned(is_news=is_news, is_backfill=self.pull.is_backfill)
        if name in self._updated and name not in self.edited:
            column.changes = self._updated[name].learned(past.changes)
        return column

    def _on_probation(self, name: str, past: ColumnNorm, column: ColumnNorm, *, is_news: bool) -> ColumnNorm:
        now, learn, probations = self.pull.seen_at, partial(self._learned, name), dict(past.probations)
        sides = {"new": (self._of_new, self.pull.inserted), "updated": (self._of_updated, self.pull.matched)}
        for side, (judge, rows) in sides.items():
            if not now or rows < FEWEST_ROWS:
                continue
            if is_news and judge(name, past):
                probations[side] = probation.begun(past, probations.get(side), learn, now)
            elif running := probations.pop(side, None):
                outcome = probation.continued(running, learn, now, is_repeat=bool(judge(name, running.without)))
                if isinstance(outcome, Probation):
                    probations[side] = outcome
                elif outcome:
                    of_new, of_updated = (outcome, column) if side == "new" else (column, outcome)
                    column = of_new.model_copy(update={"changes": of_updated.changes})
        return column.model_copy(update={"probations": probations})


def _past_of(field: Field, norm: Norm) -> ColumnNorm:
    known = norm.columns.get(field.name)
    return known if known and known.type == field.type else ColumnNorm(type=field.type, definition="unknown")
