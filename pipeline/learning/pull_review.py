"""Puts one pull through every measure, and works out what it would teach."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from pipeline.learning import column_pairs, probation, whole_pull
from pipeline.learning.column_lessons import learned_from
from pipeline.learning.column_values import Values
from pipeline.learning.habits import FEWEST_ROWS, SETTLED, limit_for
from pipeline.learning.new_column import NewColumn
from pipeline.learning.new_rows import unusual_in
from pipeline.learning.observations import Anomaly, Field, PullSample
from pipeline.learning.row_groups import unusual_groups
from pipeline.learning.updated_rows import UpdatedColumn
from pipeline.profiles import ColumnNorm, Norm, Probation

# Only so many unusual columns are tried for a swap, since each pair is measured anew.
_MOST_SUSPECTS = 12
# Fewer new rows than this cannot show what an edited column is like from now on.
_ENOUGH_TO_RELEARN = 20


class PullReview:
    def __init__(self, fields: Sequence[Field], pull: PullSample, norm: Norm, size_tolerance: float = 0.5) -> None:
        self.pull, self._norm, self._limit = pull, norm, limit_for(len(fields))
        self.values = {field.name: Values(field, pull.new.get(field.name, ())) for field in fields}
        self._fields = {field.name: field for field in fields}
        past = {field.name: _past_of(field, norm) for field in fields}
        # The user's own edit explains whatever these now do.
        self.edited = {name for name, known in past.items() if known.definition != self._fields[name].definition}
        self._usual_size = whole_pull.usual_size(norm, pull)
        self._is_ordinary = pull.series is not None
        # Whether it should be like earlier pulls in its size and its groups.
        self._is_comparable = self._is_ordinary and not whole_pull.is_first_weekend(norm, fields, pull)
        self._is_one_moment = any(
            field.is_key and field.kind == "time" and len(self.values[field.name].counts) == 1 for field in fields
        )
        self._new = {
            name: NewColumn(values, past[name], is_one_moment=self._is_one_moment)
            for name, values in self.values.items()
        }
        self._updated = {f.name: UpdatedColumn(f, pull, past[f.name]) for f in fields if not f.is_key}
        self._repeats = whole_pull.Repeats(fields, pull, norm)
        self.anomalies = [*filter(None, self._of_whole(size_tolerance)), *self._of_columns()]

    @property
    def unusual_columns(self) -> set[str]:
        return {name for anomaly in self.anomalies for name in anomaly.columns}

    def _of_whole(self, size_tolerance: float) -> Iterator[Anomaly | None]:
        if not self.edited:
            yield whole_pull.reversion(self._norm, self.pull)
            yield self._repeats.anomaly(self._limit)
        if self._is_comparable and len(self.edited) < len(self._fields):
            yield whole_pull.unusual_size(self._norm, self.pull, size_tolerance)

    def _new_column(self, name: str, norm: ColumnNorm) -> NewColumn:
        """It is measured again only against another norm than the table's own, such as a probation's."""
        known = self._new[name]
        return known if known.norm is norm else NewColumn(self.values[name], norm, is_one_moment=self._is_one_moment)

    def _of_updated(self, name: str, norm: ColumnNorm) -> Anomaly | None:
        if not (updated := self._updated.get(name)):
            return None
        if updated.habit is not norm.changes:
            updated = UpdatedColumn(updated.field, self.pull, norm)
        return updated.anomaly(self._limit, self._usual_size)

    def _of_new(self, name: str, norm: ColumnNorm) -> Anomaly | None:
        column, usual_size = self._new_column(name, norm), self._usual_size
        is_alike = norm.presence.pulls >= SETTLED or usual_size / 3 < self.pull.inserted < usual_size * 3
        found = unusual_in(column, self._limit, is_alike=is_alike, is_ordinary=self._is_ordinary)
        if found or not self._is_comparable or self.edited:
            return found
        return unusual_groups(column, self._limit)

    def _of_columns(self) -> Iterator[Anomaly]:
        judged = [name for name in self._fields if name not in self.edited]
        found, groups = {}, []
        for name in judged:
            norm = self._new[name].norm
            anomaly = self._of_updated(name, norm) or self._of_new(name, norm)
            if anomaly and anomaly.check == "missing_group":
                groups.append(anomaly)
            elif anomaly:
                found[name] = anomaly
        if groups:  # Without one group, the others have new shares.
            found = {name: anomaly for name, anomaly in found.items() if anomaly.trait != "mix"}
        suspects = [n for n in judged if n in found or (self._is_ordinary and column_pairs.has_moved(self._new[n]))]
        swapped: set[str] = set()
        for one, other in combinations(suspects[:_MOST_SUSPECTS], 2):
            sign = found.get(one) or found.get(other)
            if swapped.isdisjoint((one, other)) and self._are_swapped(one, other, sign):
                swapped |= {one, other}
                yield column_pairs.as_swap(self._new[one], self._new[other], sign)
        yield from (anomaly for name, anomaly in found.items() if name not in swapped)
        if self._is_ordinary and not self.edited and (vanished := whole_pull.vanished_group(self._norm, self.pull)):
            yield vanished
        yield from groups
        yield from column_pairs.copies(self._new[name] for name in judged if name not in found and name not in swapped)

    def _are_swapped(self, one: str, other: str, sign: Anomaly | None) -> bool:
        """Whether each is unlike its own past, and like the other's. `sign` is what is unusual in either by itself."""
        if self._fields[one].kind != self._fields[other].kind:
            return False
        if sign and sign.is_update:
            a, b = self._updated.get(one), self._updated.get(other)
            return bool(a and b and a.took_values_of(b) and b.took_values_of(a))
        pair = self._new[one], self._new[other]
        if not sign and not column_pairs.have_both_moved(*pair):
            return False
        return column_pairs.fit_each_others_past(*pair, self._limit)

    def teach(self, norm: Norm) -> Norm:
        """The norm once this pull is published. In a run of several, `norm` has what the earlier ones taught."""
        news = self.unusual_columns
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
        new = self._new_column(name, past)
        is_rescaled = any(anomaly.column == name and anomaly.trait.startswith("times") for anomaly in self.anomalies)
        if is_rescaled and new.values.filled < FEWEST_ROWS:
            # New rows will come in the unit that the published ones now have.
            new = NewColumn(Values(self._fields[name], self.pull.after[name]), past)
        column = learned_from(new, is_news=is_news, is_backfill=self.pull.is_backfill)
        if name in self._updated and name not in self.edited:
            column.changes = self._updated[name].learned(past.changes)
        return column

    def _on_probation(self, name: str, past: ColumnNorm, column: ColumnNorm, *, is_news: bool) -> ColumnNorm:
        """Begins, continues or ends the column's probations. `column` is its norm with this pull learned."""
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
