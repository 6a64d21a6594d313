"""JSON values by column, each as it is written, so that 1.10 does not become 1.1 as in pyarrow's own reader.

Objects are cut into their members at the quotes and brackets. That may go wrong only on faulty JSON, and does not pass
unseen: every mark between the pieces is checked, and every piece.
"""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import compress
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from pipeline.errors import Failure
from pipeline.sources.json_parser import parse_value
from pipeline.sources.python_values import FieldValues, Values, check_fields
from pipeline.sources.text_bytes import Bytes, Positions, bytes_and_bounds, is_made_of, pieces

SPACE = " \t\r\n"
# What reading by column raises for JSON that is faulty or very unusual. None of them tells the place.
REFUSALS = (ValueError, ArithmeticError, RecursionError, Failure)
# Python would spell these alike. With the limit in it, the pattern would take longer to compile than to match.
_PLAIN, _LONGEST_PLAIN = r"^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]+|true|false)$", 100
_UNESCAPED = bytes(range(ord(" "), 256)).translate(None, b'"\\')
_NULLS, _NONE = pa.array(["null", "NaN"]), pa.scalar(None, pa.string())
# Each space is another pass over the members, and each level another copy of their bytes.
_MOST_SPACES, _MOST_LEVELS = 200, 16
# A value's kind shows in its first letter, but for a number's. Nonsense passes for a real number, until it is read.
_KINDS: tuple[type, ...] = (Decimal, NoneType, int, str, bool, dict, list)
_KIND_BY_LETTER = np.zeros(256, np.uint8)
for _kind, _letters in ((int, b"-0123456789"), (str, b'"'), (bool, b"tf"), (dict, b"{"), (list, b"[")):
    _KIND_BY_LETTER[list(_letters)] = _KINDS.index(_kind)
_IS_SPACE = np.isin(np.arange(256), list(SPACE.encode()))


class JsonValues(FieldValues):
    def __init__(self, written: pa.Array) -> None:
        """No value may be empty, or have space around it."""
        self._written, self.has_null = written, False
        data, bounds = bytes_and_bounds(written)
        firsts = data.take(bounds[:-1], mode="clip") if len(data) else np.zeros(len(written), np.uint8)
        self._kinds = _KIND_BY_LETTER.take(firsts)
        if not self._kinds.all():
            nulls = pc.is_in(written, _NULLS)
            self._written, self.has_null = pc.if_else(nulls, _NONE, written), bool(nulls.true_count)
        if self._written.null_count:
            self._kinds[self._written.is_null().to_numpy(False)] = _KINDS.index(NoneType)
        if (numbers := self._kinds == _KINDS.index(int)).any() and not is_made_of(self._written, b"-0123456789"):
            is_real = pc.invert(pc.ascii_is_decimal(pc.ascii_ltrim(self._written, "-")))
            self._kinds[numbers & pc.fill_null(is_real, False).to_numpy(False)] = _KINDS.index(Decimal)
        self.kinds = set(compress(_KINDS, np.bincount(self._kinds)))

    def __len__(self) -> int:
        return len(self._written)

    def to_python(self) -> list[Any]:
        return [text and parse_value(text) for text in self._written.to_pylist()]

    def are(self, kinds: Iterable[type]) -> NDArray[np.bool_]:
        wanted = set(kinds)
        return np.array([kind in wanted for kind in _KINDS]).take(self._kinds)

    def only(self, kept: NDArray[np.bool_]) -> "JsonValues":
        return JsonValues(self._written_where(kept))

    def _written_where(self, kept: NDArray[np.bool_]) -> pa.Array:
        """Nothing is left of the others' bytes."""
        return self._written if kept.all() else self._written.take(pa.array(np.arange(len(kept)), mask=~kept))

    def fields(self) -> dict[Any, FieldValues]:
        rows = np.flatnonzero(is_object := self.are([dict]))
        data, bounds = bytes_and_bounds(self._written_where(is_object))
        members, counts = _members(data, bounds[rows], bounds[rows + 1] - 1)
        numbers = np.arange(counts.sum(), dtype=np.int32) * 4
        keys = members.take(numbers).dictionary_encode()
        check_fields(len(keys.dictionary))
        names = _strings(keys.dictionary).to_pylist()
        # For each field and row, the number of its piece. The first of all is no value, and so stands for none.
        places = np.zeros((len(names), len(self)), np.int32)
        places[keys.indices.to_numpy(), np.repeat(rows, counts)] = numbers + 2
        _require(np.count_nonzero(places) == len(numbers) and len(set(names)) == len(names))
        columns = (members.take(pa.array(own, mask=None if own.all() else own == 0)) for own in places)
        return {name: JsonValues(written) for name, written in zip(names, columns, strict=True)}

    def text(self) -> pa.Array:
        written = self._written
        if str in self.kinds:
            with suppress(pa.ArrowInvalid):  # Such as for half an emoji.
                if self.kinds <= {str, NoneType}:
                    return _strings(written)
                strings = self.are([str])
                return pc.coalesce(self.only(~strings).text(), _strings(self._written_where(strings)))
        is_short = np.diff(bytes_and_bounds(written)[1]) <= _LONGEST_PLAIN
        plain = pc.match_substring_regex(written, _PLAIN)
        if not plain.false_count and is_short.all():
            return written
        odd = pc.fill_null(pc.invert(pc.and_(plain, is_short)), False)
        others = list(map(parse_value, written.filter(odd).to_pylist()))
        return pc.replace_with_mask(written, odd, Values(others).text())

    def typed(self) -> pa.Array:
        if self.kinds - {NoneType} == {int}:
            with suppress(pa.ArrowInvalid):
                # Arrow would take leading zeros, which JSON forbids.
                if (numbers := self._written.cast(pa.int64())).cast(pa.string()).equals(self._written):
                    return numbers
        return self.text()


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise ValueError("not JSON that can be read by column")


def _strings(written: pa.Array) -> pa.Array:
    """Without their quotes and escapes. Each starts with a quote."""
    data, inner = bytes_and_bounds(written)[0], pc.binary_slice(written.view(pa.binary()), 1, -1).view(pa.string())
    has_two_quotes = np.count_nonzero(data == ord('"')) == 2 * (len(written) - written.null_count)
    if has_two_quotes and is_made_of(inner, _UNESCAPED):
        return inner
    lines = pc.binary_join_element_wise('{"":', pc.fill_null(written, "null"), "}\n", "")
    table = pyarrow.json.read_json(
        pa.py_buffer(bytes_and_bounds(lines)[0]),
        pyarrow.json.ReadOptions(use_threads=False),
        pyarrow.json.ParseOptions(pa.schema({"": pa.string()}), unexpected_field_behavior="error"),
    )
    _require(len(texts := table.column(0).combine_chunks()) == len(written))
    texts.validate(full=True)
    return texts


def _past_space(data: Bytes, positions: Positions, step: int) -> Positions:
    """The next that is no space, to the right or left of each."""
    positions = positions + step
    for _ in range(_MOST_SPACES):
        if not (spaces := _IS_SPACE.take(data.take(positions, mode="clip"))).any():
            return positions
        positions += spaces * step
    raise ValueError("too much space")


def _quotes(data: Bytes) -> Positions:
    """Those that open and close a text."""
    quotes = np.flatnonzero(data == ord('"'))
    follows_slash = np.flatnonzero(data.take(quotes - 1, mode="clip") == ord("\\"))
    if not len(follows_slash):
        return quotes
    # In a run of backslashes, every second one is itself escaped.
    slashes, ends = np.flatnonzero(data == ord("\\")), quotes[follows_slash]
    run_starts = slashes[np.diff(slashes, prepend=-2) > 1]
    lengths = ends - run_starts[np.searchsorted(run_starts, ends) - 1]
    return np.delete(quotes, follows_slash[lengths % 2 == 1])


def _brackets(data: Bytes, quotes: Positions) -> tuple[Positions, Positions, Positions]:
    """Those outside any text. For each, how many quotes stand before it, and how many brackets are open after it."""
    folded = data | 0x20  # That makes square brackets curly.
    brackets = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    quotes_before = np.searchsorted(quotes, brackets)
    outside = quotes_before % 2 == 0
    return brackets[outside], quotes_before[outside], np.cumsum(np.where(folded[brackets[outside]] == ord("{"), 1, -1))


def leading_objects(text: bytes, separator: str) -> tuple[pa.Array, int, bool]:
    """Those that are whole at its start. Also where the last one ends, and whether a list around them ends too."""
    data = np.frombuffer(text, np.uint8)
    _require(text.startswith(b"{"))
    brackets, _, depths = _brackets(data, _quotes(data))
    inside = np.minimum.accumulate(depths) >= 0
    starts, ends = brackets[inside & (np.append(0, depths[:-1]) == 0)], brackets[inside & (depths == 0)] + 1
    _require(len(ends))
    objects_and_gaps = pieces(data, np.column_stack([starts[: len(ends)], ends]).ravel())
    _require(not pc.equal(pc.ascii_trim(objects_and_gaps[1::2], SPACE), separator).false_count)
    return objects_and_gaps[::2], int(ends[-1]), not inside[-1]


def _outer_texts(data: Bytes) -> tuple[Positions, Positions]:
    """The opening and closing quotes of those that stand in the outermost objects themselves."""
    quotes = _quotes(data)
    _require(len(quotes) % 2 == 0)
    _, quotes_before, depths = _brackets(data, quotes)
    _require((levels := depths.max(initial=0)) <= _MOST_LEVELS)
    if levels > 1:
        quotes = quotes[np.repeat(depths == 1, np.diff(quotes_before, append=len(quotes)))]
    return quotes[::2], quotes[1::2]


def _members(data: Bytes, firsts: NDArray[Any], lasts: NDArray[Any]) -> tuple[pa.Array, Positions]:
    """Of the objects between these braces. Four pieces of each member, with its key first and its value third.

    Beside them, how many each object has.
    """
    opens, closes = _outer_texts(data)
    colons = _past_space(data, closes, 1)
    keys = np.flatnonzero(data.take(colons, mode="clip") == ord(":"))
    opens, closes, colons = opens.take(keys), closes.take(keys), colons.take(keys)
    earlier = np.searchsorted(opens, firsts)
    counts = np.diff(earlier, append=len(opens))
    filled = counts > 0
    _require(data[lasts] == ord("}"))
    _require(_past_space(data, firsts[~filled], 1) == lasts[~filled])

    # Before a key stands its object's brace or a comma, and after a value the next comma or the other brace.
    marks = _past_space(data, opens, -1)
    _require(marks[earlier[filled]] == firsts[filled])
    _require(np.count_nonzero(data.take(marks) == ord(",")) == len(marks) - np.count_nonzero(filled))
    marks = np.roll(marks, -1)
    marks[(earlier + counts - 1)[filled]] = lasts[filled]
    starts, ends = _past_space(data, colons, 1), _past_space(data, marks, -1) + 1
    _require(starts < ends)
    bounds = np.full(4 * len(opens) + 1, len(data), np.int32)
    for offset, positions in enumerate((opens, closes + 1, starts, ends)):
        bounds[offset:-1:4] = positions
    return pieces(data, bounds), counts
