"""`unnest`: the items of a list in each record are a table's records. It works on the chunks of any source."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import groupby, product
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import INDEX, OF_PARENT, VALUE, Table
from pipeline.errors import Failure
from pipeline.sources.former_names import FormerNames
from pipeline.sources.http.envelope import sign_of_truncation, telling_part
from pipeline.sources.json_parser import parse_value
from pipeline.sources.nested import Flattener
from pipeline.sources.pull import UNREADABLE, Chunk, Stream
from pipeline.sources.python_values import Values, values_table
from pipeline.sources.real_numbers import is_real_number, with_real_numbers
from pipeline.sources.record_places import places_at
from pipeline.sources.text import separator_of
from pipeline.sources.typed_columns import text_list, texts_of


def as_read_by(dataset: Dataset, name: str, stream: Stream, faulty: set[int]) -> Stream:
    """For a table that unnests a list, or shares its records with one that does."""
    table = dataset.tables[name]
    if table.unnest:
        return replace(stream, chunks=_Items(name, table, dataset.expected_by(name)).of(stream, faulty), columns=None)
    # What only the other tables want is no new column of this one.
    wanted = {field for other in dataset.unnesting(name) for field in dataset.expected_of_records(other)}
    others = wanted - {column.name for column in table.source_columns}
    chunks = (
        replace(chunk, records=chunk.records.drop_columns(list(others.intersection(chunk.records.column_names))))
        for chunk in stream.chunks
    )
    columns = stream.columns and {column: kind for column, kind in stream.columns.items() if column not in others}
    return replace(stream, chunks=chunks, columns=columns)


class _Unfit(Failure):
    """As against a failure of the reader, which may be about the next file."""


class _Items:
    def __init__(self, name: str, table: Table, expected: dict[str, Any]) -> None:
        assert table.unnest
        self._name, self._path, self._is_optional = name, table.unnest.name, table.unnest.optional
        self._former_names = FormerNames(expected)
        self._expected = self._former_names.expected

    def of(self, stream: Stream, faulty: set[int]) -> Iterator[Chunk]:
        """`faulty` gains the number of a saved pull that cannot be unnested."""
        for batch, chunks in groupby(stream.chunks, lambda chunk: chunk.batch):
            try:
                yield from self._of_batch(chunks)
            except _Unfit:
                faulty.update(one.saved for one in stream.batches[batch : batch + 1])
                raise

    def _of_batch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        has_list = []
        for chunk in (chunk for chunk in chunks if len(chunk.records)):
            has_list.append(self._path in chunk.records.column_names)
            if items := self._in(chunk):
                yield self._former_names.replaced(items)
        if has_list and not any(has_list) and not self._is_optional:
            raise _Unfit(
                f"No record has the list {self._path}, which {self._name} unnests.",
                f"If the source leaves out empty lists, write unnest: {{name: {self._path}, optional: true}}.",
            )

    def _in(self, chunk: Chunk) -> Chunk | None:
        records = chunk.records
        # Nobody knows the items of a line that cannot be read, so it is set aside in this table too.
        lists = [
            [{UNREADABLE: fault}] if fault else self._parsed(text)
            for text, fault in zip(text_list(records, self._path), text_list(records, UNREADABLE), strict=True)
        ]
        self._refuse_truncated(records, lists)
        if not (items := [item if isinstance(item, dict) else {VALUE: item} for one in lists for item in one]):
            return None
        owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        columns = Flattener(self._expected).columns(Values(items))
        if INDEX in self._expected:
            columns[INDEX] = Values([index for one in lists for index in range(len(one))])
        real = {name: values.are([float, Decimal]) for name, values in columns.items()}
        for name in (name for name in self._expected if name.startswith(OF_PARENT)):
            if (field := name.removeprefix(OF_PARENT)) in records.column_names:
                columns[name] = Values(texts_of(records[field]).take(owners).to_pylist())
                real[name] = is_real_number(records, field).to_numpy(zero_copy_only=False)[owners]
        flat = values_table(columns, len(items))
        if separator_of(records) is not None:
            flat = with_real_numbers(flat, real).replace_schema_metadata(records.schema.metadata)
        return Chunk(flat, None if chunk.places is None else places_at(chunk.places, owners), chunk.batch)

    def _parsed(self, text: str | None) -> list[Any]:
        try:
            value = parse_value(text or "null")
        except (ValueError, ArithmeticError, RecursionError):
            value = text
        if value is None or isinstance(value, list):
            return value or []
        raise _Unfit(
            f"In a record, {self._path} is not a list, so {self._name} cannot unnest it.",
            f"If the list is inside it, name its whole path, such as {self._path}.data.",
        )

    def _refuse_truncated(self, records: pa.Table, lists: list[list[Any]]) -> None:
        """A field beside the list may say that it is cut short: lines.has_more for lines.data, or lines_truncated."""
        holder = self._path.rpartition(".")[0]
        prefixes = (f"{self._path}_", *([f"{holder}."] if holder else []))
        telling = {}
        for prefix, name in product(prefixes, records.column_names):
            if name.startswith(prefix) and (part := telling_part(name.removeprefix(prefix))):
                telling[part] = name
        if not telling:
            return
        values = (text_list(records, name) for name in telling.values())
        for length, *said in dict.fromkeys(zip(map(len, lists), *values, strict=True)):
            if sign := sign_of_truncation(dict(zip(telling, said, strict=True)), length):
                raise _Unfit(
                    f"A record has only a part of its list {self._path}, since {sign}.",
                    f"Give {self._name} a source of its own with for_each, which asks for each record's whole list.",
                )
