"""Postgres' types and expressions."""

from abc import ABC
from collections.abc import Mapping
from typing import ClassVar

from pipeline.store.database import Database
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import literal, names
from pipeline.values import ColumnType

# An analyst's session may be in any zone, and a view must give them what it gives on SQLite.
_UTC = (
    "(CASE WHEN pg_typeof({0}) = CAST('timestamptz' AS regtype)"
    " THEN CAST({0} AS timestamptz) AT TIME ZONE 'UTC' ELSE CAST({0} AS timestamp) END)"
)
# A cast alone would take a date or a local time to be in the reader's time zone.
_AS_OF_UTC = (
    "(CASE WHEN pg_typeof({0}) = CAST('date' AS regtype) OR pg_typeof({0}) = CAST('timestamp' AS regtype)"
    " THEN CAST({0} AS timestamp) AT TIME ZONE 'UTC' ELSE CAST({0} AS timestamptz) END)"
)
_ISO_TIME = """replace(to_char({0}, 'YYYY-MM-DD"T"HH24:MI:SS.US'), '.000000', '')"""
_SECOND_UTC = _UTC.replace("{0}", "{1}")
_BIGINTS = f"{-(2**63)} AND {2**63 - 1}"


class PostgresDialect(Database, ABC):
    TYPES: ClassVar[Mapping[ColumnType, str]] = {
        "text": "text",
        "integer": "bigint",
        "float": "double precision",
        "decimal": "numeric",
        "boolean": "boolean",
        "date": "date",
        "timestamp": "timestamptz",
        "local_timestamp": "timestamp without time zone",
        "json": "jsonb",
    }
    DECIMAL_DIGITS = 1000
    ROW_ADDRESS = "(CAST(CAST(ctid AS text) AS point))[0] * 65536 + (CAST(CAST(ctid AS text) AS point))[1]"
    MACROS: ClassVar[Mapping[str, str]] = {
        "today": "CAST(now() AT TIME ZONE 'UTC' AS date)",
        "now": "now()",
        "date": f"CAST({_UTC} AS date)",
        "year": f"CAST(extract(year FROM {_UTC}) AS bigint)",
        "month": f"CAST(extract(month FROM {_UTC}) AS bigint)",
        "day": f"CAST(extract(day FROM {_UTC}) AS bigint)",
        "hour": f"CAST(extract(hour FROM {_UTC}) AS bigint)",
        "weekday": f"CAST(extract(isodow FROM {_UTC}) AS bigint)",
        "year_month": f"to_char({_UTC}, 'YYYY-MM')",
        "seconds_between": (
            f"CAST(floor(extract(epoch FROM {_SECOND_UTC})) - floor(extract(epoch FROM {_UTC})) AS bigint)"
        ),
        "years_between": f"CAST(extract(year FROM age(CAST({_SECOND_UTC} AS date) + time '0:00', CAST({_UTC} AS"
        " date))) AS bigint)",
        "round": "CAST(round(round(CAST({0} AS numeric), 9), {1}) AS double precision)",
    }
    # A cast of a date or time to text would follow the analyst's DateStyle.
    CONVERSIONS: ClassVar[Mapping[tuple[ColumnType, ColumnType], str]] = {
        ("date", "text"): "to_char(CAST({0} AS timestamp), 'YYYY-MM-DD')",
        ("timestamp", "text"): _ISO_TIME.format("{0} AT TIME ZONE 'UTC'") + " || 'Z'",
        ("local_timestamp", "text"): _ISO_TIME,
        ("decimal", "text"): "CAST(trim_scale({0}) AS text)",
        # A cast of 30 February would fail the whole query, so the day is added to the month's first.
        ("text", "date"): "CASE WHEN {0} ~ '^[1-9][0-9]{{3}}-(0[1-9]|1[0-2])-[0-9]{{2}}$' THEN CASE WHEN"
        " to_char(CAST(left({0}, 8) || '01' AS timestamp) + (CAST(right({0}, 2) AS int) - 1) * interval '1 day',"
        " 'YYYY-MM-DD') = {0} THEN CAST({0} AS date) END END",
    }

    def same(self, left: str, right: str) -> str:
        return f"{left} IS NOT DISTINCT FROM {right}"

    def cast(self, expression: str, kind: ColumnType) -> str:
        if kind == "local_timestamp" and expression != "NULL":
            return _UTC.format(expression)
        return f"CAST({expression} AS {self.TYPES[kind]})"

    def cast_for_anyone(self, expression: str, kind: ColumnType) -> str:
        is_zoned = kind == "timestamp" and expression != "NULL"
        return _AS_OF_UTC.format(expression) if is_zoned else self.cast(expression, kind)

    def comparable(self, parameter: str) -> str:
        return parameter  # It takes the type of what stands beside it.

    def unfit(self, expression: str, kind: ColumnType) -> str | None:
        conditions: dict[ColumnType, str] = {
            "integer": f"(CAST({{0}} AS numeric) % 1 <> 0 OR CAST({{0}} AS numeric) NOT BETWEEN {_BIGINTS})",
            "date": "CAST({0} AS timestamp) <> CAST({0} AS date)",
        }
        return conditions[kind].format(expression) if kind in conditions else None

    def exceeds_float(self, decimal: str) -> str:
        return (
            f"CASE WHEN scale({decimal}) <= 6 AND abs({decimal}) < 1e9 THEN false"
            f" WHEN abs({decimal}) NOT BETWEEN 1e-300 AND 1e300 THEN {decimal} <> 0"
            f" ELSE CAST(CAST(CAST({decimal} AS double precision) AS text) AS numeric) <> {decimal} END"
        )

    def json_value(self, document: str, field: str | int, kind: ColumnType) -> str:
        return self.cast(f"{document} ->> {field if isinstance(field, int) else literal(field)}", kind)

    def key_text(self, shape: Shape, alias: str) -> str:
        return f"CAST(jsonb_build_array({names(shape.key, alias)}) AS text)"

    def in_byte_order(self, expression: str, kind: ColumnType) -> str:
        return f'{expression} COLLATE "C"' if kind == "text" else expression
