"""JSON and JSON Lines, a record at a time."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

import ijson

from pipeline import limits
from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.secrets import MASK
from pipeline.sources.files.opening import lines
from pipeline.wording import shown

Opener = Callable[[], IO[str]]
# An escaped backslash, a surrogate pair, or (the group) half of a pair.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_MAY_END_IN_ESCAPE = re.compile(r"\\\w{0,5}\Z")


class _AsUtf8:
    def __init__(self, text: IO[str]) -> None:
        self._text, self._begun = text, False

    def read(self, size: int) -> bytes:
        piece = self._text.read(size)
        piece, self._begun = piece if self._begun else piece.removeprefix("\ufeff"), self._begun or bool(piece)
        while _MAY_END_IN_ESCAPE.search(piece[-12:]) and (more := self._text.read(1)):
            piece += more
        # The parser would read half of an emoji as "?". With a NUL it is quarantined, as from any other source.
        return _ESCAPES.sub(lambda found: rf"\{found[1]}\u0000" if found[1] else found[0], piece).encode()


def _note_field(seen: set[str], name: str) -> None:
    if name in seen:
        raise Failure(f"an object has the field {quoted(shown(name), MASK)} twice")
    seen.add(name)


def _object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        seen: set[str] = set()
        for name, _ in fields:
            _note_field(seen, name)
    return record


def _events(open_text: Opener) -> Iterator[tuple[str, str, Any]]:
    open_fields: list[set[str]] = []
    with open_text() as text:
        try:
            for event in ijson.parse(_AsUtf8(text), multiple_values=True):
                if event[1] == "map_key":
                    _note_field(open_fields[-1], event[2])
                elif event[1] in ("end_map", "end_array"):
                    open_fields.pop()
                elif event[1] in ("start_map", "start_array"):
                    open_fields.append(set())
                    if len(open_fields) > limits.NESTING:
                        raise Failure(f"it is nested deeper than the limit of {limits.NESTING} levels")
                yield event
        except ijson.JSONError as error:
            # Its first line only: the others quote the data.
            problem = (
                error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            ).splitlines()[0]
            raise Failure(f"it is cut off, or is not valid JSON ({problem.rstrip('.')})") from None


def lists_of_records(open_text: Opener) -> list[str]:
    """The paths at which a document that is one object has lists of objects. A list or a series has none."""
    paths: dict[str, None] = {}
    depth = 0
    for prefix, event, _ in _events(open_text):
        if not prefix and (event == "start_array" or (event == "start_map" and (depth := depth + 1) > 1)):
            return []
        if event == "start_map" and prefix.endswith(".item") and ".item." not in prefix:
            paths[prefix.removesuffix(".item")] = None
    return list(paths)


def read_json(open_text: Opener, path: str) -> Iterator[tuple[int, Any]]:
    """The items of the list at `path`. Without one, a series of objects will do too."""
    with open_text() as text:
        is_list = text.read(4096).lstrip("\ufeff \t\r\n").startswith("[")
    found = is_list and not path

    def watched() -> Iterator[tuple[str, str, Any]]:
        nonlocal found
        for event in _events(open_text):
            found = found or event[:2] == (path, "start_array")
            yield event

    number = 0
    try:
        for number, record in enumerate(
            ijson.items(watched(), f"{path}.item" if path else "item" if is_list else ""), 1
        ):
            yield number, record
    except Failure as failure:
        raise Failure(f"after record {number:,}, {failure.message}" if number else failure.message) from None
    if path and not found:
        raise Failure(f"it has no list of records at {path}", "Correct records for the source.")


def read_json_lines(open_text: Opener) -> Iterator[tuple[int, Any]]:
    with open_text() as text:
        for number, line in enumerate(lines(text), 1):
            try:
                if line.strip():
                    yield number, json.loads(line, parse_float=Decimal, object_pairs_hook=_object)
            except Failure as failure:
                raise Failure(f"in line {number:,}, {failure.message}") from None
            except RecursionError:
                raise Failure(f"line {number:,} is nested deeper than the limit of {limits.NESTING} levels") from None
            except ValueError as error:
                raise Failure(
                    f"line {number:,} is cut off, or is not valid JSON ({getattr(error, 'msg', error)})"
                ) from None
