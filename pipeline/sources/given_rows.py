"""A source for unit tests, whose records are given."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import pyarrow as pa
from pydantic import Field

from pipeline.sources.files import FileSource
from pipeline.sources.nested import Flattener
from pipeline.sources.pull import Chunk, Pull, Request, SpooledPull, Stream
from pipeline.sources.source import Source
from pipeline.sources.text import from_file


class GivenRows(FileSource):
    """A field that no record has is empty, so that a test need give only what it is about."""

    rows: list[dict[str, Any]] = Field(exclude=True)
    # A file's numbers and dates may be written as people do.
    is_file: bool = False

    reads_files = False

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]], in_place_of: Source | None = None) -> Self:
        decimal, day_first = in_place_of.locale if in_place_of else (None, None)
        manner = {"decimal": decimal, "day_first": day_first, "is_file": bool(in_place_of and in_place_of.reads_files)}
        return cls.model_validate({"type": "file", "path": "given", "rows": list(map(dict, rows))} | manner)

    def open(self, request: Request) -> AbstractContextManager[Pull]:
        chunks, pull = [], SpooledPull()
        for records in Flattener(request.expected).tables(self.rows, request.workspace.settings.chunk_rows):
            for name in (name for name in request.expected if name not in records.column_names):
                records = records.append_column(name, pa.nulls(len(records), pa.string()))
            chunks.append(Chunk(from_file(records, "") if self.is_file else records))
        pull.spooled[""] = Stream("complete", chunks)
        return nullcontext(pull)
