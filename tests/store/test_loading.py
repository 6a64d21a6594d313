"""Each store takes a table from Arrow by its own means. Every value must arrive as it was."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

from pipeline import store
from pipeline.rows.cast import arrow_field
from pipeline.store.changeset import ChangeSet
from pipeline.store.load_tallies import Tally
from pipeline.store.production import Production
from pipeline.values import decimal_text, plain, utc_now

MOMENTS = [datetime(1, 1, 1), datetime(1999, 12, 31, 23, 59, 59, 999999), datetime(9999, 12, 31, 0, 0, 0, 500)]  # noqa: DTZ001
VALUES = {
    "text": ["", 'é\n"\\.,', "x" * 70_000],
    "integer": [0, -1, -(2**63), 2**63 - 1],
    "float": [0.0, 0.1 + 0.2, -1.5e308, 5e-324],
    "decimal": ["0", "-0.0001", "0.00001", "9999", "10000", "-12345.678901", "100000000000000"],
    "boolean": [True, False],
    "date": [date(1, 1, 1), date(2000, 1, 1), date(9999, 12, 31)],
    "timestamp": [moment.replace(tzinfo=UTC) for moment in MOMENTS],
    "local_timestamp": MOMENTS,
    "json": ['{"a":[1.5,"é"]}', "null"],
}


def loaded(db, kind, values):
    db.create_staged(kind, db.column_definitions({"n": "integer", "value": kind}))
    schema = pa.schema([arrow_field("n", "integer"), arrow_field("value", kind)])
    rows = pa.table([range(len(values)), values], schema)
    for part in (rows[:0], rows[:1], pa.Table.from_pylist(rows[1:2].to_pylist(), schema), rows[2:]):
        db.load(db.staged(kind), part)
    return [plain(value, kind) for (value,) in db.query(f"SELECT value FROM {db.staged(kind)} ORDER BY n")]


def test_every_type_arrives_as_it_was(people):
    with store.connect(people.workspace, "shop", write=True) as db:
        db.open_change_set(99)
        for kind, values in VALUES.items():
            values = [None, *values, None]
            assert loaded(db, kind, values) == [plain(value, kind) for value in values]


def test_decimals_of_any_length_keep_their_digits(people):
    with store.connect(people.workspace, "shop", write=True) as db:
        db.open_change_set(99)
        chance, most = random.Random(1), min(db.DECIMAL_DIGITS, 60)
        sizes = [10 ** chance.randint(1, most) for _ in range(3000)]
        numbers = [Decimal(f"{chance.randrange(1 - size, size)}e{chance.randint(-40, 5)}") for size in sizes]
        texts = list(map(decimal_text, numbers))
        assert loaded(db, "decimal", texts) == texts


def test_rows_can_be_loaded_while_others_are_being_read(people):
    with store.connect(people.workspace, "shop", write=True) as db:
        db.open_change_set(99)
        loaded(db, "integer", list(range(100)))
        table = db.staged("integer")
        for batch in db.batches(f"SELECT n FROM {table}", size=7):
            db.load(table, pa.table({"n": [n + 100 for (n,) in batch]}))
        assert db.query(f"SELECT n FROM {table} ORDER BY n") == [(n,) for n in range(200)]


def test_a_tally_lapses_with_the_first_statement_that_changes_a_row(people):
    with store.connect(people.workspace, "shop", write=True) as db:
        db.open_change_set(99)
        contract = Production(db).contract()
        changes = ChangeSet(db, 99, 2, utc_now(), contract, contract)
        changes.create("people")
        table = changes.table("people")
        db.load(table, pa.table({"id": [1, 2], "name": [None, "b"]}))
        db.execute(f"UPDATE {table} SET name = 'a' WHERE id = 3")
        assert changes.as_loaded("people") == Tally(2, {"id": 2, "name": 1})
        db.execute(f"WITH n AS (SELECT 1) UPDATE {table} SET name = 'a' WHERE id = 1")
        assert changes.as_loaded("people") is None
