from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.definition.schema import Column
from pipeline.rows.cast import cast


def results(values, kind, **column):
    outcome = cast(
        values if isinstance(values, pa.Array) else pa.array(values, pa.string()),
        Column(type=kind, **column),
        decimal_digits=15,
    )
    return [
        outcome.failures[n][0] if n in outcome.failures else value for n, value in enumerate(outcome.values.to_pylist())
    ]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("integer", " 7.0 ", 7),
        ("integer", "-9223372036854775808", -(2**63)),
        ("integer", "9223372036854775808", "is too large for an integer"),
        ("integer", "7.5", "is not a whole number"),
        ("integer", "1.23E+17", "is not a whole number"),
        ("integer", "1_000", "is not a whole number"),
        ("float", "1e-3", 0.001),
        ("float", "nan", "is not a number"),
        ("float", "1e999", "is not a number"),
        ("decimal", "0.10", "0.1"),
        ("decimal", "1234567890.1234567", "has more than the 15 digits that this database keeps exactly"),
        ("boolean", "No", False),
        ("boolean", "2", "is neither true nor false"),
        ("date", "2024-02-29T00:00:00.000", date(2024, 2, 29)),
        ("date", "2023-02-29", "is not a valid date"),
        ("date", "03/04/2025", "is not a valid date"),
        ("date", "2024-01-01 10:00", "has a time of day, which a date would lose"),
        ("timestamp", "2024-01-01 10:00", "has no UTC offset, and dataset.yml names no timezone"),
        ("json", '{"b": 0.12345678901234567890, "a": [1]}', '{"a":[1],"b":0.1234567890123456789}'),
        ("json", '{"a": NaN}', "is not valid JSON"),
        ("json", '"\\u0000"', "contains a NUL character, or bytes that are not UTF-8"),
        ("text", " padded ", " padded "),
        ("text", "a\0b", "contains a NUL character, or bytes that are not UTF-8"),
    ],
)
def test_a_value_is_cast_exactly_or_refused(kind, text, expected):
    assert results([text, None, ""], kind) == [expected, None, None]


def test_the_repeated_autumn_hour_takes_the_first_and_the_skipped_spring_hour_is_refused():
    assert results(["2025-10-26 02:30", "2025-03-30 02:30"], "timestamp", timezone="Europe/Berlin") == [
        datetime(2025, 10, 26, 0, 30, tzinfo=UTC),
        "never occurred in Europe/Berlin, where the clocks skipped that hour",
    ]


def test_a_format_decides_what_would_be_ambiguous():
    assert results(["03/04/2025"], "date", format="%d/%m/%Y") == [date(2025, 4, 3)]


def test_an_integer_that_cleaning_took_through_a_float_is_refused_once_it_may_have_lost_digits():
    assert results(pa.array([7.0, 1e15, 2.0**53]), "integer") == [
        7,
        10**15,
        "may have lost digits, as cleaning made it a float",
    ]
    assert results(pa.array([12345678901234.0, 0.5]), "text") == ["12345678901234", "0.5"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.text("0123456789.-+e x", max_size=20) | st.none(), max_size=5),
    st.sampled_from(["integer", "float", "decimal", "text"]),
)
def test_a_value_is_cast_alike_whatever_shares_its_chunk(values, kind):
    assert results([*values, "\0"], kind)[:-1] == [results([value], kind)[0] for value in values]
