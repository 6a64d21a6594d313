"""Applies a steward's corrections to one chunk, between its casts and its rules."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.schema import Table
from pipeline.records import Cause
from pipeline.rows.cast import cast
from pipeline.sources.typed_columns import one_piece, texts_of
from pipeline.store.correcting.corrected_rows import IS_DISMISSED, MARKS
from pipeline.store.correcting.corrections import Action, Correction

Causes = dict[int, list[Cause]]
# So that a value has the same spelling whichever database could keep it.
_ANY_DIGITS = 1000


def as_published(table: Table) -> Table:
    """The table for values that are cleaned and spelt as production has them."""
    plain = {"origin": None, "format": None, "null_markers": ()}
    columns = {name: column.model_copy(update=plain) for name, column in table.columns.items()}
    return table.model_copy(update={"clean": None, "expects": None, "null_markers": (), "columns": columns})


def _in_one_spelling(texts: Sequence[str | None], table: Table, name: str) -> pa.Array:
    """A text that does not fit the column's type stands for itself. `table` is as published."""
    given = pa.array([text and text.replace("\0", "\\0") for text in texts], pa.string())
    return pc.coalesce(texts_of(cast(given, table.column_as_cast(name), decimal_digits=_ANY_DIGITS).values), given)


def _joined(columns: Iterable[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*columns, "\0", null_handling="replace", null_replacement="\0\1")


@dataclass(frozen=True)
class Group:
    """The corrections that look at the same columns and do the same kind of thing. One look-up applies them all."""

    action: Action
    looks_at: tuple[str, ...]
    # The column that they set, or the reason that they waive.
    target: str
    conditions: pa.Array
    numbers: pa.Array
    values: pa.Array | None


def in_groups(corrections: Iterable[Correction], table: Table, decimal_digits: int) -> tuple[Group, ...]:
    """The most particular first, as they win. One that no longer fits the contract applies to no row."""
    table, alike, groups = as_published(table), defaultdict(list), []
    for correction in corrections:
        looks_at, target = tuple(correction.conditions), correction.column_name or correction.rule or ""
        if table.inputs.keys() >= set(looks_at):
            alike[-len(looks_at), correction.action, looks_at, target].append(correction)
    for (_, action, looks_at, target), own in sorted(alike.items()):
        cells = [correction.conditions for correction in own]
        conditions = _joined(_in_one_spelling([row[name] for row in cells], table, name) for name in looks_at)
        values = None
        if action in ("set", "replace"):
            texts = pa.array([correction.new_value for correction in own], pa.string())
            values = cast(texts, table.column_as_cast(target), decimal_digits=decimal_digits).values
            fits = values.is_valid() if target in table.required else pc.or_(values.is_valid(), texts.is_null())
            conditions = pc.if_else(fits, conditions, None)
        numbers = pa.array([str(correction.number) for correction in own])
        groups.append(Group(action, looks_at, target, conditions, numbers, values))
    return tuple(groups)


class Sent:
    """A chunk's values before any correction."""

    def __init__(self, rows: pa.Table, written: Mapping[str, pa.Array], causes: Causes, table: Table) -> None:
        self.rows, self._written, self._table = rows, written, as_published(table)
        self.causes = {row: list(own) for row, own in causes.items()}
        self._texts: dict[str, pa.Array] = {}

    def texts(self, name: str) -> pa.Array:
        if name not in self._texts:
            texts = texts_of(self.rows[name])
            if unfit := sorted(row for row, own in self.causes.items() if any(_is_unfit(c, name) for c in own)):
                written = [text.strip() for text in texts_of(self._written[name].take(unfit)).to_pylist()]
                texts = pc.replace_with_mask(
                    texts, _among(unfit, len(texts)), _in_one_spelling(written, self._table, name)
                )
            self._texts[name] = texts
        return self._texts[name]


def _is_unfit(cause: Cause, column: str) -> bool:
    return cause.check == "cast" and cause.column == column


def _among(offsets: Sequence[int], rows: int) -> pa.Array:
    chosen = np.zeros(rows, bool)
    chosen[offsets] = True
    return pa.array(chosen)


class Correcting:
    """One chunk under its corrections.

    `rows` has the corrected values, and the causes that they mend are removed from `causes`. Each rule's failures must
    then be passed through `waive`.
    """

    def __init__(self, groups: Sequence[Group], sent: Sent, causes: Causes, table: Table) -> None:
        self.sent, self.rows, self._causes, self._table = sent, sent.rows, causes, table
        self._groups, self._marks = groups, pa.nulls(len(sent.rows), pa.string())
        self._none = self._dismissed = pa.repeat(False, len(sent.rows))
        is_set: dict[str, pa.Array] = {}
        for group in groups:
            if group.values is not None:
                taken = is_set.get(group.target, self._none)
                is_set[group.target] = pc.or_(taken, self._set(group, pc.invert(taken)))
            elif group.action == "dismiss":
                self._dismissed = pc.or_(self._dismissed, self._apply(group, pc.invert(self._none)).is_valid())
        self._waive_cleaning()

    def _apply(self, group: Group, eligible: pa.Array) -> pa.Array:
        """Marks the rows to which it applies. Returns for each row which of the group's corrections that is."""
        found = pc.index_in(_joined(map(self.sent.texts, group.looks_at)), group.conditions)
        found = pc.if_else(eligible, found, None)
        numbers = group.numbers.take(found)
        self._marks = pc.coalesce(pc.binary_join_element_wise(self._marks, numbers, " "), self._marks, numbers)
        return found

    def _set(self, group: Group, eligible: pa.Array) -> pa.Array:
        assert group.values is not None
        name, found = group.target, self._apply(group, eligible)
        values = pc.if_else(found.is_valid(), group.values.take(found), one_piece(self.rows[name]))
        self.rows = self.rows.set_column(self.rows.column_names.index(name), self.rows.field(name), values)
        for row in self._causes.keys() & pc.indices_nonzero(found.is_valid()).to_pylist():
            self._keep(row, [cause for cause in self._causes[row] if cause.column != name])
        return found.is_valid()

    def _keep(self, row: int, causes: list[Cause]) -> None:
        if causes:
            self._causes[row] = causes
        else:
            del self._causes[row]

    def _waive_cleaning(self) -> None:
        rejected = defaultdict(list)
        for row, (first, *_) in self._causes.items():
            if first.check == "cleaning":
                rejected[first].append(row)
        for cause, rows in sorted(rejected.items(), key=lambda item: item[0].problem):
            for row in set(rows).difference(self.waive(cause, rows)):
                # Of a rejected row, nothing has been required yet.
                unfit = self._causes[row][1:]
                empty = (name for name in self._table.required if not self.rows[name][row].is_valid)
                missing = [name for name in empty if all(cause.column != name for cause in unfit)]
                self._keep(row, unfit + [Cause(check="required", column=c, problem="is missing") for c in missing])

    def waive(self, cause: Cause, failed: Sequence[int]) -> Sequence[int]:
        """Returns the rows that still fail."""
        for group in self._groups:
            if failed and group.action == "waive" and group.target == cause.summary:
                failing = _among(failed, len(self.rows))
                failed = pc.indices_nonzero(pc.and_(failing, self._apply(group, failing).is_null())).to_pylist()
        return failed

    @property
    def is_marked(self) -> pa.Array:
        return self._marks.is_valid()

    def with_marks(self, rows: pa.Table) -> pa.Table:
        return rows.append_column(MARKS, self._marks).append_column(IS_DISMISSED, self._dismissed)
