"""JSON documents, by column. Records that cannot be read so are parsed one by one, which names any fault."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import Failure
from pipeline.sources.files.file_text import Opener
from pipeline.sources.json_columns import REFUSALS, JsonValues, leading_objects
from pipeline.sources.json_parser import DECODER, note_field, parse_value
from pipeline.sources.python_values import FieldValues, Values

_BLOCK = 1 << 22
_CHARACTERS_PER_CHUNK = 12_000_000
# More than the longest token that is neither text nor a number, so that one cut in two is never taken for a fault.
_MARGIN = 16
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")

Flatten = Callable[[FieldValues], pa.Table]
# Records that were read by column, or else as Python values.
Some: TypeAlias = pa.Table | list[Any]


class Numbered(NamedTuple):
    records: pa.Table
    numbers: NDArray[np.int64]
    blank_lines: int = 0


def _too_deep(number: int) -> Failure:
    return Failure(f"line {number:,} is nested deeper than the limit of {limits.NESTING} levels")


def _invalid(number: int, problem: str) -> Failure:
    return Failure(f"line {number:,} is cut off, or is not valid JSON ({problem.removesuffix(' at')})")


def _problem(error: Exception) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else "a number is too large"


class _Document:
    """Steps through the objects and the list around the records, so that only a block of them is in memory."""

    def __init__(self, text: IO[str], flatteners: Mapping[str, Flatten] = {}) -> None:
        """`flatteners` is for the records that are wanted, by their path."""
        self._flatteners = flatteners
        self._text, self._block, self._at, self._lines_before = text, "", 0, 0
        self.characters_read = 0
        # The rest of this block is not to be read by column.
        self._is_odd = False

    def _line(self, at: int) -> int:
        return self._lines_before + self._block.count("\n", 0, at) + 1

    def _read_on(self) -> bool:
        rest = self._block[self._at :]
        if len(rest) > limits.LINE_CHARACTERS:
            raise Failure(
                f"the record in line {self._line(self._at):,} is longer than the limit of"
                f" {limits.LINE_CHARACTERS:,} characters"
            )
        if more := self._text.read(max(_BLOCK, len(rest))):
            self._lines_before, self._block, self._at = self._line(self._at) - 1, rest + more, 0
            self.characters_read, self._is_odd = self.characters_read + len(more), False
        return bool(more)

    def peek(self) -> str:
        """The next character that is not a space, or none at the end."""
        while True:
            space = _SPACE.match(self._block, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._block) or not self._read_on():
                return self._block[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        if not (mark := self.peek()) or mark not in allowed:
            raise _invalid(self._line(self._at), f"Expecting {' or '.join(map(repr, allowed))}")
        self._at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._block, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.pos > len(self._block) - _MARGIN or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_on()):
                    raise _invalid(self._line(error.pos), error.msg) from None
            except RecursionError:
                raise _too_deep(self._line(self._at)) from None
            except (ValueError, ArithmeticError) as error:
                raise _invalid(self._line(self._at), _problem(error)) from None
            else:
                if end < len(self._block) - _MARGIN or not self._read_on():
                    self._at = end
                    return value

    def _members(self, brackets: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self._take(brackets[0])
        mark = self._take(brackets[1]) if self.peek() == brackets[1] else ","
        while mark == ",":
            yield
            mark = self._take(f",{brackets[1]}")

    def values(self, path: str, separator: str) -> Some:
        """The next one, or at best all the objects that are whole in this block."""
        self.peek()
        if self._is_odd:
            return [self.value()]
        self._is_odd, text = True, self._block[self._at :].encode()
        try:
            objects, end, is_last = leading_objects(text, separator)
            records = JsonValues(objects)
            found = self._flatteners[path](records) if path in self._flatteners else records.to_python()
        except REFUSALS:
            return [self.value()]
        self._at += len(text[:end].decode())
        if not is_last:
            self._read_on()
        return found

    def items(self, path: str = "") -> Iterator[Some]:
        return (self.values(path, ",") for _ in self._members("[]"))

    def lists(self, above: tuple[str, ...] = ()) -> Iterator[tuple[str, Iterator[Some]]]:
        """Each list in the next value that is not within another, with its path."""
        if len(above) > limits.NESTING:
            raise _too_deep(self._line(self._at))
        if self.peek() == "[":
            path = ".".join(above)
            items = self.items(path)
            yield path, items
            for _ in items:  # Steps over those that the caller has left.
                pass
        elif self.peek() == "{":
            seen: set[str] = set()
            for _ in self._members("{}"):
                if self.peek() != '"':
                    self._take('"')
                note_field(seen, name := self.value())
                self._take(":")
                yield from self.lists((*above, name))
        else:
            self.value()


def lists_of_records(open_text: Opener) -> list[str]:
    """The paths at which a document that is one object has lists of objects. A list or a series has none."""
    with open_text() as text:
        document = _Document(text)
        if document.peek() != "{":
            return []
        paths = [path for path, items in document.lists() if any(dict in map(type, some) for some in items)]
        return [] if document.peek() else paths


def _records(document: _Document, path: str) -> Iterator[Some]:
    found = False
    is_series = not path and document.peek() != "["
    while document.peek():
        if is_series:
            yield document.values("", "")
        elif not path:
            yield from document.items()
        else:
            for own_path, items in document.lists():
                if own_path == path:
                    found = True
                    yield from items
    if path and not found:
        raise Failure(f"it has no list of records at {path}", "Correct records for the source.")


def read_json(open_text: Opener, path: str, size: int, flatten: Flatten) -> Iterator[Numbered]:
    """The items of the list at `path`. Without one, a series of objects will do too."""
    first = 1
    for some in _gathered(open_text, path, size, flatten):
        whole = flatten(Values(some)) if isinstance(some, list) else some
        for records in (whole[start : start + size] for start in range(0, len(whole), size)):
            yield Numbered(records, first + np.arange(len(records)))
            first += len(records)


def _gathered(open_text: Opener, path: str, size: int, flatten: Flatten) -> Iterator[Some]:
    """The records, with those that were parsed one by one gathered into lists of up to `size`."""
    waiting: list[Any] = []
    read = characters = 0
    with open_text() as text:
        document = _Document(text, {path: flatten})
        try:
            for some in _records(document, path):
                read += len(some)
                is_full = document.characters_read - characters > _CHARACTERS_PER_CHUNK
                if waiting and (is_full or len(waiting) >= size or not isinstance(some, list)):
                    yield waiting
                    waiting, characters = [], document.characters_read
                if isinstance(some, list):
                    waiting += some
                else:
                    yield some
        except Failure as failure:
            if not read:
                raise
            raise Failure(f"after record {read:,}, {failure.message}") from None
    if waiting:
        yield waiting


def parse_line(line: str, number: int) -> Any:
    try:
        return parse_value(line)
    except Failure as failure:
        raise Failure(f"in line {number:,}, {failure.message}") from None
    except RecursionError:
        raise _too_deep(number) from None
    except (ValueError, ArithmeticError) as error:
        raise _invalid(number, _problem(error)) from None
