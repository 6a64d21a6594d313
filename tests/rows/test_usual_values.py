"""What Arrow makes of a whole column is what Python makes of each value."""

import hashlib
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from pipeline.definition.schema import Column
from pipeline.rows import cast as casting
from pipeline.rows.alike import Alike
from pipeline.rows.spelling import read_number, read_time
from pipeline.rows.usual_values import usual_values
from pipeline.sources.typed_columns import texts_of
from pipeline.values import as_text


def digits(chance, most):
    return "".join(chance.choices("0001234599", k=chance.randint(0, most)))


def number(chance):
    fraction = chance.choice(["", "", ".0", f".{digits(chance, 3)}", f".{digits(chance, 20)}"])
    exponent = chance.choice(["", "", "", "", f"e{digits(chance, 3)}", f"E-{digits(chance, 2)}", "-", "x1"])
    return chance.choice(["", "", "-", "+"]) + digits(chance, chance.choice([3, 21])) + fraction + exponent


def moment(chance):
    start = chance.choice([datetime(2011, 12, 27), datetime(2024, 3, 8), datetime(2024, 11, 1), datetime(2050, 7, 1)])  # noqa: DTZ001
    text = (start + timedelta(seconds=chance.randrange(7 * 86_400), microseconds=chance.choice([0, 1500]))).isoformat(
        chance.choice("T ")
    )
    text = chance.choice([text, text, text[:16], text[:10], text[:22], f"{text[:10]} 00:00:00", text[:17] + "60"])
    return text + chance.choice(["", "", "", "Z", "+05:30", "-0800", "+01", "+24:00", "z"])


def formatted(chance):
    day = f"{chance.randint(1, 29):02}.{chance.randint(1, 12):02}.{chance.choice([2024, 999])}"
    return f"{day} {chance.randint(0, 24):02}:07"


ZONES = [None, "UTC", "America/New_York", "Pacific/Apia", "America/Sao_Paulo"]
CASES = [
    *((Column(type=kind), number) for kind in ("integer", "float", "decimal")),
    *((Column(type=kind), moment) for kind in ("date", "local_timestamp")),
    *((Column(type="timestamp", timezone=zone), moment) for zone in ZONES),
    (Column(type="local_timestamp", format="%d.%m.%Y %H:%M"), formatted),
]


@pytest.mark.parametrize(("column", "spelling"), CASES)
def test_a_usual_value_is_cast_as_it_would_be_by_itself(column, spelling):
    chance, parse, usual = random.Random(1), casting._parser(column, 15, False), 0
    for _ in range(1500):
        texts = [spelling(chance) for _ in range(chance.choice([1, 4]))]
        values = usual_values(pa.array(["x", *texts, None])[1:], column, 15).to_pylist()
        for text, value in zip(texts, values, strict=False):
            if value is not None:
                assert value == parse(text) and str(value) == str(parse(text)), text
                usual += 1
    assert usual > 200


def written_number(chance):
    pieces = [digits(chance, 3), *(chance.choice(",,.. '") + digits(chance, 5).ljust(2, "7") for _ in range(2))]
    return chance.choice(["", "-", "("]) + "".join(pieces[: chance.randint(1, 3)]) + chance.choice(["", "", "", "E3"])


def written_time(chance):
    day = chance.choice("/.-").join([str(chance.randint(1, 14)), f"{chance.randint(1, 14):02}", "2024"])
    clock = f" {chance.randint(0, 25)}:07{chance.choice(['', ':09'])}{chance.choice(['', '', ' PM', 'am', ' utc'])}"
    return day + chance.choice(["", clock, clock])


@pytest.mark.parametrize(
    ("setting", "spelling", "read", "meaning"),
    [("decimal", written_number, read_number, Decimal), ("day_first", written_time, read_time, str)],
)
def test_values_with_one_pattern_are_read_as_each_would_be(setting, spelling, read, meaning):
    chance = random.Random(2)
    texts = [spelling(chance) for _ in range(3000)]
    alike = Alike(pa.array(texts), setting)
    for side in (None, False, True):
        for text, plain in zip(texts, alike.on(side).to_pylist(), strict=True):
            expected = read(text).on(side)
            assert (plain and meaning(plain)) == (expected and meaning(expected)), text
    assert sum(times for _, found, times in alike.examples() if found.is_ambiguous) == sum(
        read(text).is_ambiguous for text in texts
    )


def test_a_typed_column_stands_for_the_text_of_its_values():
    chance = random.Random(3)
    floats = [
        round(chance.uniform(-9, 9), chance.choice([0, 2, 17])) * 10.0 ** chance.randint(-9, 22) for _ in range(3000)
    ]
    times = [datetime(year, 3, 4, 5, 6, 7, micro, UTC) for year in (1700, 2024) for micro in (0, 1000, 120_000, 7)]
    for values in (
        pa.array([*floats, 0.0, -0.0, float("inf"), float("nan"), None]),
        pa.array([Decimal("0"), Decimal("1E-9"), Decimal("-12.5"), None], pa.decimal128(20, 10)),
        pa.array([True, False, None]),
        pa.array([date.min, date.max]),
        pa.array([1, 1000, 10**9], pa.timestamp("ns")),
        pa.array([1, 1000], pa.timestamp("ms", "UTC")),
        *(pa.array(times, pa.timestamp(unit, zone)) for unit in ("us", "ns") for zone in (None, "UTC", "Asia/Tokyo")),
    ):
        assert texts_of(values).to_pylist() == list(map(as_text, values.to_pylist()))


def test_the_key_of_a_row_without_one_is_the_digest_of_its_values(local):
    local.define(t={"key": [], "columns": {"b": "timestamp", "a": "float", "c": "text"}})
    local.fill("t", "a, b, c", [(1.5, "2024-01-02T03:04:05Z", None), (None, None, "é")])
    local.run()
    texts = ["a\x001.5\0b\x002024-01-02 03:04:05.000000Z\0", "c\0é\0"]
    keys = {hashlib.sha256(text.encode()).hexdigest()[:24] for text in texts}
    assert {key for (key,) in local.query("SELECT _key FROM t")} == keys
