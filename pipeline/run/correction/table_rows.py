"""One table's rows as a steward names them, and as their source sends them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.definition.dataset import Dataset
from pipeline.definition.suites import Rule
from pipeline.errors import Invalid, require_known
from pipeline.quoting import unsafe_cells
from pipeline.rows.cast import cast
from pipeline.rows.evidence import as_now_stated
from pipeline.rows.prepare import Job, as_sent, prepare
from pipeline.sources.python_values import text_table
from pipeline.sources.typed_columns import texts_of
from pipeline.store.changeset import ChangeSet
from pipeline.store.correcting.correctable_rows import CorrectableRows, Subject
from pipeline.store.correcting.corrected_rows import DISMISSED, MARKS
from pipeline.store.correcting.corrections import Correction, SentCells, numbers_in
from pipeline.store.erasing.kept_rows import KeptRows
from pipeline.store.production import Production
from pipeline.store.selections import broken_mark
from pipeline.values import AS_PUBLISHED, Row, as_text, plain
from pipeline.wording import cells, count, shown

_RIVALS_NAMED = 5
_IF_STOPPED = "If only a held or blocked run brings it, add --stopped."


class TableRows:
    def __init__(self, dataset: Dataset, production: Production, name: str, stopped: ChangeSet | None = None) -> None:
        """With a stopped run's changes, the rows are as that run would leave them."""
        self._dataset, self.is_stopped = dataset, bool(stopped)
        db, contract = production.db, production.contract()
        require_known("published table", name, [table for table in contract.tables if table in dataset.tables])
        self.name, self.table, self.rules = name, dataset.tables[name], dataset.suites.get(name, ())
        if self.table.model:
            inputs = " or ".join(contract.tables[name].derived_from) or "its inputs"
            raise Invalid(f"A model builds {name}, so its rows cannot be corrected.", f"Correct {inputs} instead.")
        self._job = Job.of(dataset, name, db.DECIMAL_DIGITS)
        self._source = dataset.settings.sources[self.table.source]
        self.stored = CorrectableRows(KeptRows(db, contract, production.state()), name, stopped)

    @cached_property
    def set_aside(self) -> dict[str, Subject]:
        return {subject.entry or "": subject for subject in self.stored.set_aside()}

    @cached_property
    def unpublished(self) -> list[tuple[Subject, SentCells]]:
        """The rows that are set aside or dismissed, each with its values as sent."""
        subjects = [*self.set_aside.values(), *self.stored.corrected(fate=DISMISSED)]
        return list(zip(subjects, self.as_sent(subjects), strict=True))

    def key_of(self, subject: Subject) -> Row:
        return {name: subject.values[name] for name in self.table.key}

    def unsafe_columns(self, subject: Subject) -> set[str]:
        return unsafe_cells(self.table.types, self.table.key, self.table.sensitive, subject.place, subject.causes)

    def cast(self, name: str, text: str | None) -> tuple[str | None, object]:
        """Casts what a steward has typed. Returns its standard spelling, which corrections store, and its value."""
        column, given = self.table.column_as_cast(name), pa.array([text], pa.string())
        result = cast(given, column, decimal_digits=self._job.decimal_digits, indexed=name in self.table.indexed)
        for problem, value in result.failures.values():
            cell = name if column.sensitive else f"{name} {shown(value)}"
            raise Invalid(f"{cell} {problem}.")
        return texts_of(result.values)[0].as_py(), plain(result.values[0].as_py(), column.type)

    def _records(self, subjects: Sequence[Subject]) -> Iterator[tuple[list[int], pa.Table]]:
        """Their records with their places in `subjects`, in two batches, as published rows are not cleaned again."""
        for is_published in (False, True):
            if own := [n for n, subject in enumerate(subjects) if (AS_PUBLISHED in subject.record) == is_published]:
                yield own, text_table([as_now_stated(subjects[n].record, self.table, self._source) for n in own])

    def tried(
        self, subjects: Sequence[Subject], corrections: Sequence[Correction]
    ) -> Iterator[tuple[list[int], list[Rule]]]:
        """For each of their rows, the numbers of the corrections that apply, and the row rules that it then breaks."""
        job = Job.of(self._dataset, self.name, self._job.decimal_digits, corrections)
        for own, records in self._records(subjects):
            for row in prepare(job, records, np.arange(len(own))).rows.to_pylist():
                broken = [rule for n, rule in enumerate(self.rules) if broken_mark(n) in (row.get("_broken") or "")]
                yield numbers_in(row.get(MARKS) or ""), broken

    def as_sent(self, subjects: Sequence[Subject]) -> list[SentCells]:
        found: dict[int, SentCells] = {}
        for own, records in self._records(subjects):
            made = defaultdict(list)
            for record, row in as_sent(self._job, records):
                made[own[record]].append(row)
            # Cleaning may make several rows of one record.
            found |= {n: max(rows, key=lambda row: _likeness(row, subjects[n].values)) for n, rows in made.items()}
        return [found.get(n, {}) for n in range(len(subjects))]

    def missing(self, problem: str, advice: str = "") -> Invalid:
        """The refusal for a row that cannot be found."""
        return Invalid(problem, advice if self.is_stopped else f"{advice} {_IF_STOPPED}".lstrip())

    def with_entry(self, entry: str) -> Subject:
        if entry not in self.set_aside:
            raise self.missing(
                f"That row of {self.name} is no longer in quarantine as it was.", "Look at quarantine again."
            )
        return self.set_aside[entry]

    def with_keys(self, keys: Sequence[Sequence[str]]) -> list[list[Subject]]:
        """For each key as it was typed, the rows that are set aside with it or, failing those, the published one."""
        typed, found = [self._typed(key) for key in keys], defaultdict(list)
        for subject in self.set_aside.values():
            found[tuple(subject.as_arrived[name] for name in self.table.key)].append(subject)
        others = [key for key, fits in typed if fits and tuple(key.values()) not in found]
        for subject in self.stored.published(others):
            found[tuple(self.key_of(subject).values())].append(subject)
        return [found[tuple(key.values())] for key, _ in typed]

    def _typed(self, key: Sequence[str]) -> tuple[Row, bool]:
        """The key's values, and whether they fit their types. One that does not may be why its row is set aside."""
        if len(key) != len(self.table.key):
            raise Invalid(f"Give {count(len(self.table.key), 'value')} for the key: {', '.join(self.table.key)}.")
        values, fits = Row(), True
        for name, text in zip(self.table.key, key, strict=True):
            try:
                values[name] = self.cast(name, text)[1]
            except Invalid:
                values[name], fits = text.strip(), False
        return values, fits

    def only(self, key: Sequence[str], found: Sequence[Subject]) -> Subject:
        """The one row that `with_keys` has found for this key. It refuses if there is none, or several."""
        is_secret = not self.table.sensitive.isdisjoint(self.table.key)
        named = "that key" if is_secret else cells(self._typed(key)[0])
        if not found:
            raise self.missing(f"{self.name} has no row with {named}, neither published nor in quarantine.")
        if len(found) > 1:
            rivals = [f"{s.entry} ({s.place})" if s.place else str(s.entry) for s in found[:_RIVALS_NAMED]]
            raise Invalid(
                f"{count(len(found))} of {self.name} are set aside with {named}.",
                f"Name one by its entry in place of the key: {', '.join(rivals)}.",
            )
        return found[0]

    def find(self, key: Sequence[str], entry: str | None) -> Subject:
        return self.with_entry(entry) if entry else self.only(key, self.with_keys([key])[0])


def _likeness(sent: SentCells, values: Row) -> int:
    return sum(text == as_text(values[name]) for name, text in sent.items())
