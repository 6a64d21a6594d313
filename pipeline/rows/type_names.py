"""What a suite may call each of the contract's types: its names in Python, NumPy, pandas, SQLite and Postgres."""

import re

from pipeline.values import ColumnType

_NAMES: dict[ColumnType, str] = {
    "text": "str string unicode object o varchar nvarchar char character charactervarying",
    "integer": "int int2 int4 int8 int16 int32 int64 smallint bigint smallinteger biginteger long",
    "float": "float4 float8 float32 float64 real double doubleprecision",
    # The rules see a decimal as a float.
    "decimal": "numeric decimalreal float float64 real",
    "boolean": "bool",
    "date": "date32 object o",
    "timestamp": "datetime datetime64 datetimetz timestamptz timestampwithtimezone",
    "local_timestamp": "datetime datetime64 timestamp timestampwithouttimezone",
    "json": "jsonb jsontext str string object o",
}


def is_name_of(kind: ColumnType, written: str) -> bool:
    """As in `int64`, `Int64Dtype`, `BIGINT`, `VARCHAR(20)` or `datetime64[ns, UTC]`."""
    name = re.sub(r"[\[(].*?[\])]|d?type$|[ _]", "", written.lower())
    return name in (kind.replace("_", ""), *_NAMES.get(kind, "").split())
