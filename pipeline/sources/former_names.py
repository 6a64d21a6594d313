"""A file or a saved pull may be from before the source renamed a column."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow.compute as pc

from pipeline.definition.schema import Column
from pipeline.sources.pull import Chunk
from pipeline.sources.real_numbers import with_real_numbers_renamed
from pipeline.sources.typed_columns import texts_of


class FormerNames:
    def __init__(self, expected: Mapping[str, Column | None]) -> None:
        self._present = {
            old: new for new, column in expected.items() if column for old in column.formerly if old not in expected
        }
        # What a reader should look for.
        self.expected = {**expected, **{old: expected[new] for old, new in self._present.items()}}

    def replaced(self, chunk: Chunk) -> Chunk:
        """Where a record has both names, the former one stays, as a column that nobody expects."""
        for old, new in self._present.items():
            records, names = chunk.records, chunk.records.column_names
            if old not in names:
                continue
            if new in names:
                if pc.any(pc.and_(records[old].is_valid(), records[new].is_valid())).as_py():
                    continue
                either = pc.coalesce(texts_of(records[old]), texts_of(records[new]))
                records = records.set_column(names.index(old), old, either).drop_columns(new)
            records = records.rename_columns({old: new}).replace_schema_metadata(records.schema.metadata)
            open_ended = new if chunk.open_ended == old else chunk.open_ended
            chunk = replace(chunk, records=with_real_numbers_renamed(records, old, new), open_ended=open_ended)
        return chunk
