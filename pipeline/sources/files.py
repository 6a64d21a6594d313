"""A file as a source."""

import csv
import gzip
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path

import pyarrow as pa

from pipeline.definition.sources import FileSource
from pipeline.errors import Failure
from pipeline.sources.nested import Flattener
from pipeline.sources.paging import at_path
from pipeline.sources.pull import Chunk, Pull, Request, Stream
from pipeline.sources.text import text_array


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


class FilePull(Pull):
    def __init__(self, path: Path, settings: FileSource, request: Request) -> None:
        super().__init__()
        self._path, self._settings, self._request = path, settings, request

    def read(self, stream: str) -> Stream:
        return Stream("complete", self._chunks())

    def _chunks(self) -> Iterator[Chunk]:
        path, size = self._path, self._request.workspace.settings.chunk_rows
        try:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
                if ".json" in path.suffixes:
                    records = at_path(json.load(file, parse_float=Decimal), self._settings.records)
                    yield from map(Chunk, Flattener(self._request.expected).tables(records, size))
                    return
                reader = csv.reader(file, strict=True)
                expected = {_bare(name): name for name in self._request.expected}
                header = [expected.get(_bare(name), name) for name in next(reader, [])]
                while rows := list(islice(reader, size)):
                    yield Chunk(
                        pa.table(
                            [text_array([cell or None for cell in cells]) for cells in zip(*rows, strict=True)], header
                        )
                    )
        except (OSError, ValueError, EOFError, csv.Error) as error:
            raise Failure(f"{path.name} cannot be read: {error}.") from error


@contextmanager
def open_file(settings: FileSource, request: Request) -> Iterator[Pull]:
    yield FilePull(request.workspace.root / request.workspace.expand(settings.path), settings, request)
