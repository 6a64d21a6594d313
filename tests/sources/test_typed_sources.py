"""A source's own types change no result."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet

from pipeline.store.source import source_scan
from pipeline.store.source.source_dialects import PostgresSource
from tests.support.harness import Project

LENIENT = {"checks": {"quarantine_limit": "off", "null_rows": "warn"}}


def records(project):
    return sorted((json.loads(record) for (record,) in project.query("SELECT record FROM _quarantine")), key=str)


def test_postgres_rows_are_the_same_whether_copied_or_fetched(tmp_path, server, monkeypatch):
    kinds = {"id": "integer", "t%": "text", "f": "float", "n": "decimal", "b": "boolean", "d": "date"}
    kinds |= {"z": "timestamp", "l": "local_timestamp", "j": "json", "e": "text", "bad": "integer"}
    columns = {name.strip("%"): {"type": kind, "from": name} for name, kind in kinds.items()}
    with server.database() as url, psycopg.connect(url, autocommit=True) as owner:
        owner.execute("""
            CREATE SCHEMA pipeline;
            CREATE TYPE mood AS ENUM ('ok');
            CREATE TABLE t (id int, "t%" text, f real, n numeric, b bool, d date, z timestamptz, l timestamp, j jsonb,
                e mood, bad text);
            INSERT INTO t VALUES
                (1, E'\\uFEFFa,"b"\\r\\n', 1.1, 1.50, true, '2024-02-29', '2024-01-01 10:00:00.5+02', '0001-01-01',
                    '[1]', 'ok', NULL),
                (2, '', 1e15, 0.00000001, false, NULL, NULL, '2024-01-01 10:00:00.25', NULL, NULL, NULL),
                (3, '\\.', 'NaN', 'NaN', NULL, 'infinity', '0044-03-15 BC', '10000-01-01', NULL, NULL, NULL);
            INSERT INTO t SELECT id + 3, "t%", f, n, b, d, z, l, j, e, 'x' FROM t;
            CREATE TABLE one (v text); INSERT INTO one VALUES (NULL), ('a'), (NULL)
        """)
        ends, copy, copies = [], PostgresSource.copy, []
        ways = {"copied": lambda *given: copies.append(copy(*given)) or copies[-1], "fetched": lambda *given: None}
        for name, way in ways.items():
            monkeypatch.setattr(PostgresSource, "copy", way)
            project = Project(tmp_path / name)
            project.configure(chunk_rows=2)
            sources = {"sources": {"db": {"type": "sql", "url": url}}}
            project.define(
                settings=LENIENT | sources, t={"columns": columns}, one={"key": [], "columns": {"v": "text"}}
            )
            ends.append((project.run().tables, project.rows("t"), project.rows("one"), records(project)))
    assert all(copies) and len(copies) == 2
    assert ends[0] == ends[1] and len(ends[0][1]) == 2 and len(ends[0][3]) == 4


def test_a_sqlite_column_may_change_its_type_from_chunk_to_chunk(local):
    local.configure(chunk_rows=2)
    local.define(settings=LENIENT, t={"columns": {"id": "integer", "v": "integer"}})
    local.fill("t", "id, v", enumerate([1, 2, 3.0, 4.5, "5", 6, None, None, 2.0**53, float("inf")]))
    local.run()
    assert local.rows("t") == [(0, 1), (1, 2), (2, 3), (4, 5), (5, 6), (6, None), (7, None), (8, 2**53)]
    assert records(local) == [{"id": "3", "v": "4.5"}, {"id": "9", "v": "inf"}]


def test_sqlite_rows_are_the_same_whether_scanned_or_fetched(tmp_path, monkeypatch):
    texts = ["'a\"\\\n'", "'é😀'", "''", "'2024-01-01'", "'1'", "NULL", "'a' || char(0) || 'b'", "CAST(x'ff' AS text)"]
    numbers = ["1", "-9223372036854775808", "NULL", "7", "1.0", "0.1 + 0.2", "2", "'x'"]
    pairs = list(enumerate(zip(texts, numbers, strict=True)))
    rows = [f"({n * 1000 - 5}, {text}, {number}, {n}, NULL)" for n, (text, number) in pairs]
    rows += ["(9000, 5, 5, 5, 'y')", "(9001, 'b', 6, x'00', 'y')", "(9223372036854775807, 'c', 7, 7, 'y')"]
    rows += [f"({n}, 'x' || char(31) || 'y', {n}, {n}, 'y')" for n in (9100, 9101)]
    columns, ends = {"id": "integer", "bad": {"type": "integer", "required": True}} | dict.fromkeys("abc", "text"), []
    for name in ("scanned", "fetched"):
        project = Project(tmp_path / name)
        project.configure(chunk_rows=2)
        project.define(settings=LENIENT, t={"columns": columns})
        project.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b INT, c INT, bad TEXT)")
        project.sql(f"INSERT INTO t VALUES {', '.join(rows)}")
        project.run(None)
        ends.append(records(project))
        monkeypatch.setattr(source_scan, "can_scan", lambda driver, table: False)
    assert ends[0] == ends[1] and len(ends[0]) == len(rows)


def test_a_parquet_record_is_set_aside_as_text_and_its_real_numbers_keep_their_point(local):
    table = {
        "id": pa.array([1, 2], pa.int16()),
        "price": ["1,50", "junk"],
        "weight": [1.234, 2.0],
        "exact": [Decimal("1.234"), Decimal("2.500")],
        "day": [date(2024, 1, 2)] * 2,
        "seen": pa.array([datetime(2024, 1, 2, tzinfo=UTC)] * 2, pa.timestamp("ns", "UTC")),
        "took": pa.array([timedelta(hours=1)] * 2, pa.duration("ns")),
        "size": [{"cm": 3}, {"cm": 4}],
    }
    pyarrow.parquet.write_table(pa.table(table), local.root / "t.parquet")
    columns = dict.fromkeys(("price", "weight", "exact"), "decimal") | {"day": "date", "seen": "timestamp"}
    columns = {"id": "integer", **columns, "took": "text", "cm": {"type": "integer", "from": "size.cm"}}
    source = {"type": "file", "path": "t.parquet", "decimal": ","}
    local.define(settings=LENIENT | {"sources": {"db": source}}, t={"from": "db", "columns": columns})
    assert local.process("run").returncode == 0
    assert local.query("SELECT price, weight, exact, cm FROM t") == [(1.5, 1.234, 1.234, 3)]
    assert records(local) == [
        {"id": "2", "price": "junk", "weight": "2.0", "exact": "2.500", "day": "2024-01-02", "size.cm": "4"}
        | {"seen": "2024-01-02T00:00:00+00:00", "took": "0 days 01:00:00"}
    ]


def test_a_time_of_day_keeps_its_nanoseconds(local):
    times = pa.array([3_723_123_456_789, 3_723_500_000_000, 3_723_000_000_000], pa.time64("ns"))
    pyarrow.parquet.write_table(pa.table({"id": [1, 2, 3], "at": times}), local.root / "t.parquet")
    local.define({"type": "file", "path": "t.parquet"}, t={"columns": {"id": "integer", "at": "text"}})
    local.run()
    assert local.rows("t") == [(1, "01:02:03.123456789"), (2, "01:02:03.500000"), (3, "01:02:03")]
