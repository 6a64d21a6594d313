"""Sets a sample of what the source sends beside the same rows in production."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import Column
from pipeline.rows.cast import cast
from pipeline.rows.evidence import Locales, gather, stated_sides
from pipeline.rows.locale import Undecided, respell
from pipeline.setup.adoption.delivery import Delivery, texts_in
from pipeline.store.production import Production
from pipeline.values import ColumnType

Values = list[str | None]
# As wide as the wider store.
_DECIMAL_DIGITS = 1000


@dataclass(frozen=True)
class Agreement:
    """Of a published column and one of the source's, in the rows that both have and where either has a value."""

    rows: int = 0
    same: int = 0
    # The same without the column's commonest value, which many another column may have as well.
    telling: int = 0
    telling_same: int = 0

    @property
    def share(self) -> float:
        return self.same / self.rows if self.rows else 0


@dataclass(frozen=True)
class Reading:
    """One of the source's columns, cast with the settings of a published one."""

    values: Values
    # The texts that do not fit.
    unfit: list[str]

    @property
    def has_other_values(self) -> bool:
        """Whether the unfit texts are real values: not one placeholder, nor a spreadsheet's errors such as #REF!."""
        return len({text for text in self.unfit if not text.startswith("#")}) > 1

    def as_type(self, kind: ColumnType) -> "Reading":
        """For a wider type, which holds all that fits already."""
        result = cast(pa.array(self.unfit, pa.string()), Column(type=kind), decimal_digits=_DECIMAL_DIGITS)
        values = self.values + _comparable(result.values, Column(type=kind))
        return Reading(values, [text for _, text in result.failures.values()])

    @property
    def unfit_share(self) -> float:
        return len(self.unfit) / (len(self.unfit) + len(self.values) - self.values.count(None) or 1)


def _comparable(values: pa.Array, column: Column) -> Values:
    texts = values.cast(pa.string())
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts)) if column.type == "text" else texts
    return [text or None for text in texts.to_pylist()]


def _letters_and_digits(text: str) -> str:
    return re.sub(r"\W", "", text.lower()) or text


class Comparison:
    def __init__(self, dataset: Dataset, name: str, delivery: Delivery, production: Production) -> None:
        self._dataset, self._name, self._table = dataset, name, dataset.tables[name]
        self._delivery, self._db, self._shapes = delivery, production.db, production.contract().tables
        self._readings: dict[tuple[str, str], Reading] = {}
        # For each row in common: its number in the sample, and its published values.
        self._pairs: list[tuple[int, dict[str, str | None]]] = []

    def reading(self, origin: str, column: str) -> Reading:
        """What the published column would get from the sample, if it came from there."""
        settings = self._table.column_as_cast(column)
        way = origin, settings.model_dump_json(include={"type", "format", "timezone", "null_markers"})
        if way not in self._readings:
            self._readings[way] = self._read(origin, settings)
        return self._readings[way]

    def _read(self, origin: str, column: Column) -> Reading:
        sample, source = self._delivery.sample, self._dataset.settings.sources[self._table.source]
        locales = Locales(gather(sample, {origin: column}), stated_sides(*source.locale))
        values: Values = []
        unfit: list[str] = []
        for chunk in map(locales.noted, sample):
            texts = texts_in(chunk, origin)
            with suppress(Undecided):
                texts = respell(texts, origin, column, chunk.records).values
            result = cast(texts, column, decimal_digits=_DECIMAL_DIGITS)
            values += _comparable(result.values, column)
            unfit += (text for _, text in result.failures.values())
        return Reading(values, unfit)

    def pair_rows(self, by: Mapping[str, str]) -> int:
        """By these published columns, each with its name at the source. Returns how many rows both sides have once."""
        self._pairs = []
        if not by or self._name not in self._shapes or not by.keys() <= self._shapes[self._name].columns.keys():
            return 0
        marks = list(zip(*(self.reading(origin, column).values for column, origin in by.items()), strict=True))
        counted = Counter(marks)
        wanted = {mark: number for number, mark in enumerate(marks) if counted[mark] == 1 and any(mark)}
        found: dict[int, dict[str, str | None] | None] = {}
        for batch in self._published(self._name):
            marks = list(zip(*(self._as_now(batch, column) for column in by), strict=True))
            if rows := [row for row, mark in enumerate(marks) if mark in wanted]:
                names = [name for name in self._table.inputs if name in batch.column_names]
                columns = [self._as_now(batch.select([name]).take(rows), name) for name in names]
                for row, values in zip(rows, zip(*columns, strict=True), strict=True):
                    number = wanted[marks[row]]
                    found[number] = None if number in found else dict(zip(names, values, strict=True))
        self._pairs = [(number, row) for number, row in found.items() if row]
        return len(self._pairs)

    def _published(self, name: str) -> Iterator[pa.Table]:
        with closing(self._db.read_plain(self._db.published(name), self._shapes[name])) as batches:
            yield from batches

    def _as_now(self, batch: pa.Table, name: str) -> Values:
        column = Column(type=self._table.columns[name].type)
        return _comparable(cast(batch[name].combine_chunks(), column, decimal_digits=_DECIMAL_DIGITS).values, column)

    def agreement(self, column: str, origin: str) -> Agreement:
        sent = self.reading(origin, column).values
        both = [(row[column], sent[number]) for number, row in self._pairs if column in row]
        both = [pair for pair in both if any(pair)]
        if not both:
            return Agreement()
        commonest = Counter(published for published, _ in both).most_common(1)[0][0]
        telling = [published == now for published, now in both if published != commonest]
        return Agreement(len(both), sum(published == now for published, now in both), len(telling), sum(telling))

    def copies_of_sensitive(self, origins: Sequence[str]) -> dict[str, str]:
        """Those of the source's columns that mostly have a sensitive column's values, each with that column."""

        def distinct(texts: Sequence[str | None]) -> set[str]:
            return {_letters_and_digits(text) for text in texts if text and text.strip()}

        own = {origin: distinct(self._delivery.sampled(origin)) for origin in origins}
        wanted = set().union(*own.values())
        shared: dict[str, set[str]] = {}
        for column in self._table.sensitive & self._table.inputs.keys():
            shared[f"{self._name}.{column}"] = distinct(self._delivery.sampled(self._table.inputs[column]))
        for name, table in self._dataset.tables.items():
            if not (wanted and table.sensitive and name in self._shapes):
                continue
            for batch in self._published(name):
                for column in table.sensitive & set(batch.column_names):
                    texts = pc.unique(batch[column]).cast(pa.string()).to_pylist()
                    shared.setdefault(f"{name}.{column}", set()).update(distinct(texts) & wanted)
        return {
            origin: column
            for origin, values in own.items()
            for column in sorted(shared)
            if values and 2 * len(values & shared[column]) >= len(values)
        }
