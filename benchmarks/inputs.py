"""Invented tables of three shapes, and the forms in which a source can offer a table."""

import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

LARGE = {"numeric": 300_000, "text": 100_000, "wide": 30_000}
SMALL = 1000
TABLE = "records"


def invent(shape, rows):
    random = np.random.default_rng(rows)

    def whole(low, high, missing=0.0):
        return pa.array(random.integers(low, high, rows), mask=random.random(rows) < missing)

    def measured(missing=0.0):
        return pa.array(random.normal(100, 40, rows).round(2), mask=random.random(rows) < missing)

    def one_of(values):
        return pa.array(values).take(whole(0, len(values)))

    def code(count):
        return one_of([f"{chr(65 + number % 26)}X{number}" for number in range(count)])

    def prose(phrases):
        words = ["".join(random.choice(list("etaoinshrdlué"), random.integers(2, 10))) for _ in range(3000)]
        said = [" ".join(random.choice(words, 4)) + random.choice(["", "", ",", ".", ' "so"']) for _ in range(500)]
        return pc.binary_join_element_wise(*(one_of(said) for _ in range(phrases)), " ")

    columns = {"id": pa.array(np.arange(1, rows + 1)), "kind": code(16), "amount": whole(1, 5000)}
    columns["seen_at"] = whole(1_700_000_000, 1_730_000_000).cast(pa.timestamp("s", "UTC"))
    if shape == "numeric":
        columns |= {f"count_{n}": whole(-50, 10 ** (1 + n % 4), 0.03 * (n % 2)) for n in range(11)}
        columns |= {f"level_{n}": measured(0.03 * n) for n in range(3)} | {"site": code(100), "unit": code(4000)}
    elif shape == "text":
        columns |= {"title": prose(2), "body": prose(24)}
    else:
        makers = [lambda: whole(0, 1000, 0.05), measured, lambda: code(30), lambda: whole(0, 10)]
        columns |= {f"field_{n}": makers[n % 4]() for n in range(196)}
    return pa.table(columns)


def read(path):
    return pyarrow.parquet.read_table(path) if path.suffix == ".parquet" else pyarrow.csv.read_csv(path)


def edited(table):
    """Every hundredth row takes its neighbour's value in the last column of numbers."""
    name = [field.name for field in table.schema if field.type in (pa.int64(), pa.float64())][-1]
    rows = np.arange(len(table))
    return table.set_column(table.column_names.index(name), name, table[name].take(rows - (rows % 100 == 99)))


def with_times_as_text(table):
    def as_text(column):
        if pa.types.is_timestamp(column.type):
            ending = "Z" if column.type.tz else ""
            return pc.strftime(column.cast(pa.timestamp("s")), f"%Y-%m-%dT%H:%M:%S{ending}")
        return column.cast(pa.string()) if pa.types.is_temporal(column.type) else column

    return pa.table(list(map(as_text, table.columns)), table.column_names)


def as_json(table, *, lines):
    return with_times_as_text(table).to_pandas(types_mapper=pd.ArrowDtype).to_json(orient="records", lines=lines)


def _rows(table):
    for batch in with_times_as_text(table).to_batches(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _definition(table, time):
    kinds = {pa.int64(): "bigint", pa.float64(): "double precision"}
    return ", ".join(
        f'"{field.name}" {time if pa.types.is_timestamp(field.type) else kinds.get(field.type, "text")}'
        for field in table.schema
    )


def write(table, path):
    match path.suffix:
        case ".csv":
            with_times_as_text(table).to_pandas(types_mapper=pd.ArrowDtype).to_csv(path, index=False)
        case ".parquet":
            pyarrow.parquet.write_table(table, path)
        case ".jsonl":
            path.write_text(as_json(table, lines=True))
        case ".xlsx":
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet(TABLE)
            sheet.append(table.column_names)
            for row in _rows(table):
                sheet.append(row)
            book.save(path)
        case ".sqlite":
            with closing(sqlite3.connect(path)) as database, database:
                database.execute(f"CREATE TABLE {TABLE} ({_definition(table, 'text')})")
                database.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join('?' * table.num_columns)})", _rows(table))


def fill_postgres(table, url):
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    with psycopg.connect(url) as database:
        database.execute(f"CREATE TABLE {TABLE} ({_definition(table, 'timestamptz')})")
        with database.cursor().copy(f"COPY {TABLE} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(memoryview(sink.getvalue()))
        database.execute(f"ANALYZE {TABLE}")
