"""SQLite's types and expressions."""

from abc import ABC
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pipeline.store.database import Database
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import literal, quote
from pipeline.values import TIMES, ColumnType

_NO_TIME = "{0} IS NOT NULL AND (typeof({0}) <> 'text' OR datetime({0}) IS NULL)"
# As a time is stored: in UTC, with six digits after the second or none. datetime() alone would drop those.
_TIME = (
    "(CASE WHEN {0} NOT LIKE '%.%' THEN datetime({0})"
    # One that is spelt so already is spared the slow way.
    " WHEN {0} GLOB '?????????? ????????.[0-9][0-9][0-9][0-9][0-9][0-9]' THEN replace({0}, '.000000', '')"
    " ELSE datetime(substr({0}, 1, 19) || ltrim(substr({0}, 21), '0123456789'))"
    " || replace(substr(printf('%.6f', substr({0}, 20, 7)), 2), '.000000', '') END)"
)
# CAST alone takes any word for false.
_TRUTH = "CASE WHEN lower(trim({0})) IN ('true', 't', 'yes', 'y', 'on') THEN 1 ELSE {0} END"

# Past this, a float no longer holds every whole number.
EXACT_WHOLE_FLOATS = 2**53


class SqliteDialect(Database, ABC):
    TYPES: ClassVar[Mapping[ColumnType, str]] = {
        "text": "TEXT",
        "integer": "INTEGER",
        "float": "REAL",
        # Plain DECIMAL would keep 150 as an integer, which divides without a fraction.
        "decimal": "DECIMAL REAL",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP",
        "local_timestamp": "DATETIME",
        # Plain JSON has numeric affinity, which would turn the document 1.50 into a number.
        "json": "JSON TEXT",
    }
    # Decimals are stored as floats so that they compare as numbers, and a float is exact to 15 digits.
    DECIMAL_DIGITS = 15
    TAKES_SLIPS = True
    DECIMALS_ARE_FLOATS = True
    ROW_ADDRESS = "_rowid_"
    MACROS: ClassVar[Mapping[str, str]] = {
        "today": "date('now')",
        "now": "datetime('now')",
        "date": "date({0})",
        "year": "CAST(strftime('%Y', {0}) AS INTEGER)",
        "month": "CAST(strftime('%m', {0}) AS INTEGER)",
        "day": "CAST(strftime('%d', {0}) AS INTEGER)",
        "hour": "CAST(strftime('%H', {0}) AS INTEGER)",
        "year_month": "strftime('%Y-%m', {0})",
        # These two would round .9995 up to the next second, if date() and datetime() did not cut it off.
        "weekday": "((CAST(strftime('%w', date({0})) AS INTEGER) + 6) % 7 + 1)",
        "seconds_between": "(strftime('%s', datetime({1})) - strftime('%s', datetime({0})))",
        "years_between": "((strftime('%Y%m%d', {1}) - strftime('%Y%m%d', {0})) / 10000)",
        # Rounding twice removes the float noise that would tip a half the wrong way.
        "round": "round(round({0}, 9), {1})",
    }
    CONVERSIONS: ClassVar[Mapping[tuple[ColumnType, ColumnType], str]] = {
        ("date", "text"): "CAST({0} AS TEXT)",
        ("timestamp", "text"): "replace({0}, ' ', 'T') || 'Z'",
        ("local_timestamp", "text"): "replace({0}, ' ', 'T')",
        # A very small or large one would get an exponent.
        ("decimal", "text"): "CASE WHEN {0} = round({0}) AND abs({0}) < 1e15 THEN CAST(CAST({0} AS INTEGER) AS TEXT)"
        " WHEN abs({0}) BETWEEN 1e-4 AND 1e14 THEN CAST({0} AS TEXT) END",
        ("text", "date"): "CASE WHEN {0} >= '1000' AND date({0}, '+0 days') = {0} THEN {0} END",
    }

    def same(self, left: str, right: str) -> str:
        return f"{left} IS {right}"

    def cast(self, expression: str, kind: ColumnType) -> str:
        if expression != "NULL" and kind in TIMES:
            # CAST would keep only the year, since these types have numeric affinity.
            if kind == "date":
                return f"date({expression})"
            return _TIME.format(expression)
        if expression != "NULL" and kind == "boolean":
            expression = _TRUTH.format(expression)
        return f"CAST({expression} AS {self.TYPES[kind]})"

    def unfit(self, expression: str, kind: ColumnType) -> str | None:
        conditions: dict[ColumnType, str] = {
            "integer": "{0} <> CAST({0} AS INTEGER)",
            "float": "typeof({0}) = 'text' AND {0} <> CAST({0} AS REAL)",
            "decimal": "CASE typeof({0}) WHEN 'text' THEN {0} <> CAST({0} AS REAL)"
            f" WHEN 'integer' THEN {{0}} NOT BETWEEN {-EXACT_WHOLE_FLOATS} AND {EXACT_WHOLE_FLOATS} END",
            "boolean": "{0} NOT IN (0, 1)",
            "date": "{0} IS NOT NULL AND (typeof({0}) <> 'text' OR time({0}) IS NOT '00:00:00')",
            "timestamp": _NO_TIME,
            "local_timestamp": _NO_TIME,
            "json": "{0} IS NOT NULL AND NOT json_valid({0})",
        }
        return conditions[kind].format(expression) if kind in conditions else None

    def exceeds_float(self, decimal: str) -> str:
        return f"{decimal} <> CAST({decimal} AS REAL)"  # Format 1 kept whole numbers as such.

    def has_float_noise(self, table: str, columns: Sequence[str]) -> bool:
        # The first half is quick, and passes all whole cents.
        is_long = "round({0} * 100) / 100 <> {0} AND CAST(printf('%.12g', {0}) AS REAL) <> {0}"
        return any(self.finds_any(f"SELECT 1 FROM {table} WHERE {is_long.format(quote(c))}") for c in columns)

    def json_value(self, document: str, field: str | int, kind: ColumnType) -> str:
        if isinstance(field, int):
            return self.cast(f"json_extract({document}, '$[{field}]')", kind)
        # A JSON path cannot name a field that contains a quote.
        if '"' in field or "\\" in field:
            return self.cast(f"(SELECT value FROM json_each({document}) WHERE key = {literal(field)})", kind)
        path = literal(f'$."{field}"')
        return self.cast(f"json_extract({document}, {path})", kind)

    def key_text(self, shape: Shape, alias: str) -> str:
        spellings = {"decimal": "CASE WHEN {0} = CAST({0} AS INTEGER) THEN CAST({0} AS INTEGER) ELSE {0} END"}
        values = (spellings.get(shape.columns[name], "{0}").format(f"{alias}.{quote(name)}") for name in shape.key)
        return f"json_array({', '.join(values)})"

    def in_byte_order(self, expression: str, kind: ColumnType) -> str:
        return expression
