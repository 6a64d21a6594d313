"""One file of any format as chunks of plain text."""

import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from pipeline.errors import Advice, Failure, Invalid
from pipeline.places import is_named_for_fields
from pipeline.quoting import quoted
from pipeline.sources.files import FileFormat, FileSource, file_text
from pipeline.sources.files.blocks import Block
from pipeline.sources.files.documents import Numbered, read_json
from pipeline.sources.files.headers import with_expected_names
from pipeline.sources.files.json_lines import read_json_lines
from pipeline.sources.files.tables import Grid
from pipeline.sources.former_names import FormerNames
from pipeline.sources.nested import Flattener
from pipeline.sources.pull import Chunk, Request
from pipeline.sources.python_values import FieldValues, values_table
from pipeline.sources.real_numbers import as_file_texts, may_feed_number, with_real_numbers
from pipeline.sources.record_places import Unit, numbered_places
from pipeline.sources.text import from_file

_FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".json": "json",
    ".parquet": "parquet",
}


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


class FileReader:
    def __init__(self, path: Path, label: str, settings: FileSource, request: Request) -> None:
        self.path, self.label, self.settings = path, label, settings
        self._former_names = FormerNames(request.expected)
        self._expected, self._staging = self._former_names.expected, request.workspace.staging
        self._size = request.workspace.settings.chunk_rows
        self._keeps_types = bool(request.read_by)
        self.format = settings.format or _FORMATS.get(_suffix(label))
        # What it found out by itself.
        self.encoding = ""
        self.separator = ""
        # The settings that say so, where it is not what any plain file would give.
        self.guesses: dict[str, Any] = {}
        self.sheet: str | None = None
        self.declared_types: dict[str, str] = {}
        self.warnings: list[str] = []

    @contextmanager
    def explaining(self) -> Iterator[None]:
        advice = Advice.retrying("Correct the file, or save it again.")
        try:
            yield
        except Invalid:
            raise
        except Failure as failure:
            raise Failure(f"{self.label} cannot be read: {failure.message}.", failure.advice or advice) from None
        except UnicodeError:
            problem = f"{self.label} cannot be read: not all of it is {self.encoding} text."
            raise Failure(problem, Advice.to_set("encoding", "Save it as UTF-8, or set {}.")) from None
        except (EOFError, zlib.error, OSError, pa.ArrowException, SyntaxError) as error:
            if getattr(error, "errno", None):
                raise  # The disk's fault, not the file's.
            cause = quoted(error, type(error).__name__)
            raise Failure(
                f"{self.label} cannot be read: it is cut off, damaged, or not {self.format} ({cause}).", advice
            ) from error

    def chunks(self, batch: int = 0) -> Iterator[Chunk]:
        with self.explaining():
            for chunk in map(self._former_names.replaced, self._chunks()):
                yield replace(chunk, records=from_file(chunk.records, self.separator), batch=batch)

    def open_text(self) -> IO[str]:
        if not self.encoding:
            self.encoding = file_text.encoding_of(self.path, self.settings.encoding)
            if not self.encoding.startswith("utf-8"):
                self.guesses["encoding"] = self.encoding
            if self.encoding == file_text.WESTERN and not self.settings.encoding:
                self.warnings.append(
                    f"{self.label} was read as {self.encoding}. If letters look wrong, set encoding for the source."
                )
        return file_text.open_text(self.path, self.encoding)

    def _chunks(self) -> Iterator[Chunk]:
        """With the contract's column names, but every value as it is written."""
        if not self.path.stat().st_size:
            raise Failure("it is empty")
        match self.format:
            case "csv":
                yield from self._delimited()
            case "xlsx":
                from pipeline.sources.files.workbook import open_sheet

                with (
                    self._unpacked() as file,
                    open_sheet(file, self.settings.sheet, self._expected) as (self.sheet, blocks),
                ):
                    unit: Unit = "table row" if is_named_for_fields(self.label) else "row"
                    yield from self._grid(blocks).chunks(self.label, unit, self._size)
            case "json" | "jsonl":
                yield from self._json()
            case "parquet":
                yield from self._parquet()
            case _ if _suffix(self.label) == ".zip":
                raise Failure("it is an archive inside an archive", "Pack its files into the outer one.")
            case _:
                advice = Advice.to_set("format", "Save it as one of these, or set {}.")
                raise Failure("its name does not end in .csv, .tsv, .json, .jsonl, .parquet or .xlsx", advice)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        """For the formats that are not read from start to end."""
        with file_text.open_bytes(self.path) as file:
            if not file_text.is_packed(self.path):
                yield file
                return
            self._staging.mkdir(exist_ok=True)
            with tempfile.TemporaryFile(dir=self._staging) as copy:
                shutil.copyfileobj(file, copy)
                yield copy

    def _parquet(self) -> Iterator[Chunk]:
        from pipeline.sources.files.parquet import read_parquet

        with self._unpacked() as file:
            self.declared_types, tables = read_parquet(file, self._expected, self._size)
            first = 1
            for records in tables:
                places = numbered_places(self.label, "row", first + np.arange(len(records)))
                first += len(records)
                yield Chunk(records if self._keeps_types else as_file_texts(records), places)

    def _delimited(self) -> Iterator[Chunk]:
        from pipeline.sources.files.delimited import Delimited

        usual = "\t" if _suffix(self.label) in (".tsv", ".tab") else ","
        file = Delimited(self.open_text, self.settings, self._expected, usual)
        self.separator = file.separator
        with closing(file.blocks()) as blocks:
            unit: Unit = "table line" if is_named_for_fields(self.label) else "line"
            yield from self._grid(blocks).chunks(self.label, unit, self._size, lambda: file.ends_open)
        if file.separator != ",":
            self.guesses["separator"] = file.separator
        if file.quoting != "double" or file.has_line_breaks:
            self.guesses["quoting"] = file.quoting

    def _grid(self, blocks: Iterator[Block]) -> Grid:
        grid = Grid(blocks, self._expected, self.settings)
        if grid.layout.is_guess:
            self.guesses["header_line"] = grid.layout.header_line
        return grid

    def _json(self) -> Iterator[Chunk]:
        with self.open_text() as text:
            start = text.readline(4096).strip("\ufeff \t\r\n")
        # People give either kind of file either ending.
        if self.format == "jsonl" and not start.startswith("[") and start != "{":
            return self._records(read_json_lines(self.open_text, self._size, self._flattened), "line")
        return self._records(read_json(self.open_text, self.settings.records, self._size, self._flattened), "record")

    def _flattened(self, records: FieldValues) -> pa.Table:
        columns = Flattener(self._expected, partial(with_expected_names, expected=self._expected)).columns(records)
        numeric = (name for name in columns if may_feed_number(self._expected, name))
        real = {name: columns[name].are([float, Decimal]) for name in numeric}
        return with_real_numbers(values_table(columns, len(records), keeps_integers=self._keeps_types), real)

    def _records(self, batches: Iterable[Numbered], unit: Unit) -> Iterator[Chunk]:
        for records, numbers, blank_lines in batches:
            yield Chunk(records, numbered_places(self.label, unit, numbers), filtered=blank_lines)
