"""JSON documents, many records at a time.

Jiter reads them, as pyarrow would lose how a number is spelt. The standard library reads what jiter rejects: it takes
NaN and half an emoji, and names any fault.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import IO, Any, NamedTuple

import jiter
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.secrets import MASK
from pipeline.sources.files.file_text import Opener
from pipeline.sources.python_values import FieldValues, Values
from pipeline.wording import shown

_BLOCK = 1 << 20
_CHARACTERS_PER_CHUNK = 12_000_000
# More than the longest token that is neither text nor a number, so that one cut in two is never taken for a fault.
_MARGIN = 16
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


_parse = partial(jiter.from_json, allow_inf_nan=False, catch_duplicate_keys=True, float_mode="decimal")
Flatten = Callable[[FieldValues], pa.Table]


class Numbered(NamedTuple):
    records: pa.Table
    numbers: NDArray[np.int64]
    blank_lines: int = 0


def _object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        seen: set[str] = set()
        for name, _ in fields:
            _note_field(seen, name)
    return record


def _note_field(seen: set[str], name: str) -> None:
    if name in seen:
        raise Failure(f"an object has the field {quoted(shown(name), MASK)} twice")
    seen.add(name)


def _constant(name: str) -> float | None:
    """Python writes NaN for no value. An infinity is a value, and is left for the contract to judge."""
    return None if name == "NaN" else float(name)


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_constant, object_pairs_hook=_object)


def _too_deep(number: int) -> Failure:
    return Failure(f"line {number:,} is nested deeper than the limit of {limits.NESTING} levels")


def _invalid(number: int, problem: str) -> Failure:
    return Failure(f"line {number:,} is cut off, or is not valid JSON ({problem.removesuffix(' at')})")


def _problem(error: Exception) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else "a number is too large"


class _Document:
    """Steps through the objects and the list around the records, so that only a block of them is in memory."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._block, self._at, self._lines_before = text, "", 0, 0
        self.characters_read = 0
        # The quick parser has rejected the rest of this block.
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
                value, end = _DECODER.raw_decode(self._block, self._at)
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

    def _last_object_end(self) -> int:
        """Where all the braces opened from here on are closed. One within a text misleads it, and parsing fails."""
        block, end = self._block, len(self._block)
        depth = block.count("{", self._at) - block.count("}", self._at)
        while (brace := block.rfind("}", self._at, end)) >= 0:
            if not (depth := depth - block.count("{", brace, end)):
                return brace + 1
            depth, end = depth + 1, brace
        return 0

    def values(self, *, in_list: bool) -> list[Any]:
        """The next one, or at best all that are whole in this block. Outside a list, those have a line each."""
        self.peek()
        if not self._is_odd and (end := self._last_object_end()):
            with suppress(ValueError):
                text = self._block[self._at : end].encode()
                found = _parse(b"[%b]" % text) if in_list else list(map(_parse, text.splitlines()))
                self._at = end
                return found
        self._is_odd = True
        return [self.value()]

    def items(self) -> Iterator[list[Any]]:
        return (self.values(in_list=True) for _ in self._members("[]"))

    def lists(self, above: tuple[str, ...] = ()) -> Iterator[tuple[str, Iterator[list[Any]]]]:
        """Each list in the next value that is not within another, with its path."""
        if len(above) > limits.NESTING:
            raise _too_deep(self._line(self._at))
        if self.peek() == "[":
            yield ".".join(above), (items := self.items())
            for _ in items:
                pass
        elif self.peek() == "{":
            seen: set[str] = set()
            for _ in self._members("{}"):
                if self.peek() != '"':
                    self._take('"')
                _note_field(seen, name := self.value())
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


def _records(document: _Document, path: str) -> Iterator[list[Any]]:
    found = False
    is_series = not path and document.peek() != "["
    while document.peek():
        if is_series:
            yield document.values(in_list=False)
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
    for records in _batches(open_text, path, size):
        yield Numbered(flatten(Values(records)), np.arange(first, first := first + len(records)))


def _batches(open_text: Opener, path: str, size: int) -> Iterator[list[Any]]:
    waiting: list[Any] = []
    given = characters = 0

    def chunk() -> list[Any]:
        nonlocal given, characters
        records, waiting[:size] = waiting[:size], []
        given, characters = given + len(records), document.characters_read
        return records

    with open_text() as text:
        document = _Document(text)
        try:
            for records in _records(document, path):
                waiting += records
                while len(waiting) >= size or document.characters_read - characters > _CHARACTERS_PER_CHUNK:
                    yield chunk()
        except Failure as failure:
            number = given + len(waiting)
            raise Failure(f"after record {number:,}, {failure.message}") if number else failure from None
    if waiting:
        yield chunk()


def parse_value(text: str) -> Any:
    try:
        return _parse(text.encode())
    except ValueError:
        return _DECODER.decode(text)


def parse_line(line: str, number: int) -> Any:
    try:
        return parse_value(line)
    except Failure as failure:
        raise Failure(f"in line {number:,}, {failure.message}") from None
    except RecursionError:
        raise _too_deep(number) from None
    except (ValueError, ArithmeticError) as error:
        raise _invalid(number, _problem(error)) from None
