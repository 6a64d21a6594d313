"""Exports are written by whole columns. They must spell each value as Python's own modules would."""

import csv
import io
import json
import random
import re
from decimal import Decimal

import pyarrow.parquet

from pipeline.steward.writers import write_rows

FLOATS = [0.0, -0.0, 1.0, -2.5, 1e-4, 9.9e-5, 1e-7, 999999999.5, 1e9, 1e15, 1e16, 0.1 + 0.2, 5e-324, 1.5e308, None]
TEXTS = ["", " ", "a,b", 'say "hi"', "back\\slash", "two\nlines", "\r", "\x01\x1f", "\ufeffé", "\\.", "null", None]
FORMULAS = ["=1", " +a", "\u00a0@x", "\x0b-x", "\uff1d1", "\tx", "-1\n"]
NUMBERS = ["-1", "-1.5e3"]


def as_csv(rows):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    return written.getvalue().encode()


def test_floats_are_written_as_python_writes_them(tmp_path):
    chance = random.Random(1)
    floats = FLOATS + [round(chance.gauss(0, 1), chance.randrange(18)) * 10.0 ** (n % 30 - 10) for n in range(3000)]
    for name in ("out.csv", "out.jsonl"):
        write_rows(tmp_path / name, {"x": "float"}, ([value] for value in floats))
    assert (tmp_path / "out.csv").read_bytes() == as_csv([value] for value in ["x", *floats])
    assert (tmp_path / "out.jsonl").read_text().splitlines() == [json.dumps({"x": value}) for value in floats]


def test_text_is_quoted_where_it_must_be_and_never_runs_as_a_formula(tmp_path):
    texts = [*TEXTS, *NUMBERS, *FORMULAS]
    for name in ("out.csv", "out.jsonl"):
        write_rows(tmp_path / name, {"=x": "text"}, ([text] for text in texts))
    guarded = [f"'{text}" if text in (*FORMULAS, "=x", "\r") else text for text in ["=x", *texts]]
    assert (tmp_path / "out.csv").read_bytes() == as_csv([text] for text in guarded)
    lines = "".join(json.dumps({"=x": text}, ensure_ascii=False) + "\n" for text in texts)
    assert (tmp_path / "out.jsonl").read_bytes() == lines.encode()


def test_stored_values_come_out_as_they_went_in(project):
    decimals = ["0", "100", "-0.5", "0.00001", "0.00000000012", "123456789012345", "1234567890.12345", None]
    times = ["0001-01-01T00:00:00Z", "2025-01-02T03:04:05.000001Z", "2025-01-02T03:04:05.500000Z", None]
    rows = [(n, text or None, decimals[n % 8], times[n % 4], FLOATS[n + 2]) for n, text in enumerate(TEXTS)]
    columns = {"id": "integer", "name": "text", "price": "decimal", "at": "timestamp", "level": "float"}
    project.define(t={"columns": columns})
    project.fill("t", ", ".join(columns), rows)
    project.run()
    for name in ("out.jsonl", "out.parquet"):
        project.json("export", "shop", "t", "-o", project.root / name)
    written = project.read("out.jsonl")
    assert re.findall(r'"price": ([^,]+)', written) == [row[2] or "null" for row in rows]
    exported = [json.loads(line) for line in written.split("\n")[:-1]]
    assert [(row["name"], row["at"], row["level"]) for row in exported] == [(r[1], r[3], r[4]) for r in rows]
    prices = pyarrow.parquet.read_table(project.root / "out.parquet")["price"].to_pylist()
    assert prices == [row[2] and Decimal(row[2]) for row in rows]
