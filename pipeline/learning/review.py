"""Puts one pull through every measure, and works out what it would teach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from pipeline.learning import whole_pull
from pipeline.learning.habits import limit_for
from pipeline.learning.new_rows import SETTLED, NewValues
from pipeline.learning.observations import Anomaly, Field, PullSample
from pipeline.learning.traits import Values
from pipeline.learning.updated_rows import UpdatedValues
from pipeline.profiles import ColumnNorm, Norm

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
        self._new = {name: NewValues(values, past[name]) for name, values in self.values.items()}
        self._updated = {f.name: UpdatedValues(f, pull, past[f.name].changes) for f in fields if not f.is_key}
        self._repeats = whole_pull.Repeats(fields, pull, norm)
        self.anomalies = [*self._of_whole(size_tolerance), *self._of_columns()]

    def _of_whole(self, size_tolerance: float) -> Iterator[Anomaly]:
        if len(self.edited) < len(self._fields):
            size = whole_pull.unusual_size(self._norm, self.pull, size_tolerance)
            repeats = None if self.edited else self._repeats.anomaly(self._limit)
            reversion = None if self.edited else whole_pull.reversion(self._norm, self.pull)
            yield from filter(None, (reversion, repeats, size))

    def _of_columns(self) -> Iterator[Anomaly]:
        pull, usual_size, found = self.pull, whole_pull.usual_size(self._norm, self.pull), {}
        judged, is_ordinary = [name for name in self._fields if name not in self.edited], pull.series is not None
        for name in judged:
            is_alike = self._new[name].norm.presence.pulls >= SETTLED or usual_size / 3 < pull.inserted < usual_size * 3
            updated = self._updated.get(name)
            if anomaly := (updated and updated.anomaly(self._limit, usual_size)) or self._new[name].anomaly(
                self._limit, is_alike=is_alike, is_ordinary=is_ordinary
            ):
                found[name] = anomaly
        suspects = [name for name in judged if name in found or (is_ordinary and self._new[name].distance() > 0.1)]
        told: set[str] = set()
        for one, other in combinations(suspects[:12], 2):
            if not told & {one, other} and (swap := self._swap(one, other, found.get(one) or found.get(other))):
                told |= {one, other}
                yield swap
        yield from (anomaly for name, anomaly in found.items() if name not in told)
        if is_ordinary and not self.edited:
            yield from filter(None, [whole_pull.vanished_group(self._norm, pull)])
            yield from filter(
                None, (self._new[name].missing_group(self._limit) for name in judged if name not in found)
            )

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
        news = {name for anomaly in self.anomalies for name in (anomaly.column, *anomaly.others)} | self.edited
        taught, columns = norm.model_copy(), {}
        for name, field in self._fields.items():
            past, new, updated = _past_of(field, norm), self._new[name], self._updated.get(name)
            if past.definition != field.definition and len(new.values.cells) < _ENOUGH_TO_RELEARN:
                past = ColumnNorm(type=field.type, changes=past.changes)
            column = (new if past is new.norm else NewValues(new.values, past)).learned(
                is_news=name in news, is_ordinary=self.pull.series is not None
            )
            if updated and name not in self.edited:
                column.changes = updated.learned(past.changes)
            column.definition, columns[name] = field.definition, column
        taught.columns = columns
        self._repeats.teach(taught)
        whole_pull.note_pull(taught, self.pull)
        return taught


def _past_of(field: Field, norm: Norm) -> ColumnNorm:
    known = norm.columns.get(field.name)
    return known if known and known.type == field.type else ColumnNorm(type=field.type, definition="unknown")
