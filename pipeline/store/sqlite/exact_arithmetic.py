"""SQLite computes in floats, where 0.1 + 0.2 is not 0.3. This respells a query so that Python computes in decimals.

It goes by tokens. A SQL parser would write the query anew, and change what some of SQLite's functions mean.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal

from pipeline.sql_tokens import COMMENT, QUOTED_NAME, SQLITE_NAME, TEXT

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_VALUE = rf"[xX]?{TEXT}|{QUOTED_NAME}|{SQLITE_NAME}|{_NUMBER}\w*|\w+"
_TOKEN = re.compile(rf"(?P<comment>{COMMENT})|(?P<value>{_VALUE})|\|\||->>?|[<>=!]+|\S")
_CLOSED_BY = {"(": ")", "case": "end"}
_BEFORE_A_VALUE = re.compile(
    r"select|distinct|all|from|where|having|by|on|as|and|or|not|when|then|else|in|is|between|like|glob|limit|offset"
)
# Each part of a query is a [v]alue, a [s]ign, an operator that [a]dds, [m]ultiplies or binds [t]ighter, or an[o]ther.
_OPERATORS = {"+": "a", "-": "a", "*": "m", "/": "m", "%": "m", "~": "s"}
_OPERATORS |= dict.fromkeys((".", "||", "->", "->>", "collate"), "t")
_CALCULATION = re.compile(r"(?<![amts])s*v(?:[amt]s*v)++(?![amt])")
# Python crashes if SQLite asks for the value of a window that has had no row. Such a sum is left to SQLite.
_MAY_BE_EMPTY = re.compile(r"\) filter \(|\bexclude\b|following and|preceding and .* preceding", re.DOTALL)
_DECIMALS = Context(prec=60, traps=[])
_OPERATIONS = {
    "+": _DECIMALS.add,
    "-": _DECIMALS.subtract,
    "*": _DECIMALS.multiply,
    "/": _DECIMALS.divide,
    "%": _DECIMALS.remainder,
}

Cell = int | float | str | bytes | None


def respelt(query: str) -> str:
    """The query itself if it computes nothing."""
    exact = _group(token for token in _TOKEN.finditer(query) if not token["comment"])
    return exact if "_exact" in exact else query


def _group(tokens: Iterator[re.Match[str]], end: str = "") -> str:
    parts, kinds = list[str](), ""
    for token in tokens:
        text, word, last = token[0], token[0].lower(), parts[-1].lower() if parts else ""
        is_name = last == "." and token["value"]
        if word == end and not is_name:
            break
        if word in _CLOSED_BY:
            text = f"{text} {_group(tokens, _CLOSED_BY[word])} {_CLOSED_BY[word]}"
        if word == "(" and last in ("sum", "avg"):
            parts[-1] = f"_exact_{last}{text}"
        elif last.endswith(") over"):
            is_safe = word == "(" and not _MAY_BE_EMPTY.search(f"{last} {text.lower()}")
            parts[-1] = f"{parts[-1] if is_safe else parts[-1].removeprefix('_exact_')} {text}"
        elif kinds.endswith("v") and word in ("(", "filter", "over"):
            parts[-1] += f" {text}"
        else:
            is_value = is_name or word == "(" or (token["value"] and not _BEFORE_A_VALUE.fullmatch(word))
            kind = _OPERATORS.get(word, "v" if is_value else "o")
            kinds += "s" if kind == "a" and not kinds.endswith("v") else kind
            parts.append(text)
    for found in reversed(list(_CALCULATION.finditer(kinds))):
        parts[found.start() : found.end()] = [_calculation(parts[found.start() : found.end()], found[0], "am")]
    return " ".join(parts)


def _calculation(parts: Sequence[str], kinds: str, ranks: str) -> str:
    """`ranks` are the kinds of operator that may be left in it, the weakest first."""
    if not ranks:
        return " ".join(parts)
    spans = [found.span() for found in re.finditer(f"[^{ranks[0]}]+", kinds)]
    operators = "".join(parts[stop] for _, stop in spans[:-1])
    operands = [_calculation(parts[start:stop], kinds[start:stop], ranks[1:]) for start, stop in spans]
    return f"_exact('{operators}', {', '.join(operands)})" if operators else operands[0]


def add_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("_exact", -1, _calculate, deterministic=True)
    connection.create_window_function("_exact_sum", 1, _Sum)
    connection.create_window_function("_exact_avg", 1, _Average)


def _number(cell: int | float | str | bytes) -> int | Decimal:
    """Of a text, SQLite takes the number that it starts with."""
    if isinstance(cell, int | float):
        return cell if isinstance(cell, int) else Decimal(repr(cell))
    start = re.match(rf"\s*[+-]?{_NUMBER}", cell if isinstance(cell, str) else cell.decode("latin-1"), re.ASCII)
    return 0 if not start else Decimal(start[0]) if re.search("[.eE]", start[0]) else int(start[0])


def _cell(number: int | Decimal) -> int | float:
    return number if isinstance(number, int) and -(2**63) <= number < 2**63 else float(number)


def _calculate(operators: str, *cells: Cell) -> Cell:
    numbers = [_number(cell) for cell in cells if cell is not None]
    if len(numbers) < len(cells):
        return None
    result = numbers[0]
    for operator, number in zip(operators, numbers[1:], strict=True):
        if operator in "/%" and not number:
            return None
        exact = _OPERATIONS[operator](result, number)
        result = int(exact) if isinstance(result, int) and isinstance(number, int) else exact
    return _cell(result)


class _Sum:
    """Its methods have the names by which SQLite calls them."""

    def __init__(self) -> None:
        self._total, self._count, self._is_whole = Decimal(0), 0, True

    def step(self, cell: Cell, times: int = 1) -> None:
        if cell is not None:
            self._total = _DECIMALS.fma(number := _number(cell), times, self._total)
            self._count += times
            self._is_whole &= isinstance(number, int)

    def inverse(self, cell: Cell) -> None:
        self.step(cell, -1)

    def value(self) -> Cell:
        return _cell(int(self._total) if self._is_whole else self._total) if self._count else None

    def finalize(self) -> Cell:
        return self.value()


class _Average(_Sum):
    def value(self) -> Cell:
        return float(_DECIMALS.divide(self._total, self._count)) if self._count else None
