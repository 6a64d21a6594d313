"""`add` reads its input once, and still sees every value."""

import json

import pytest

from pipeline.sources.files.reader import FileReader
from tests.run.test_lean_runs import imported_by


def added(project, name, lines):
    project.configure(chunk_rows=20)
    project.write(name, "".join(f"{line}\n" for line in lines))
    return json.loads(project.cli("add", "shop", "--from", name, "--json").stdout)["tables"]["shop"]


@pytest.mark.parametrize(
    ("usual", "late", "kind"),
    [
        ("12", "12.5", "decimal"),
        ("12", "012", "text"),
        ("12", "9223372036854775808", "text"),
        ("1.25", "0.30000000000000004", "float"),
        ("1.25", "0.123456789012345678901", "text"),
        ("1.234.567.890", "1.200.100.100", "text"),
        ("2025-01-28", "2025-01-28 10:00", "local_timestamp"),
        ("2025-01-28T10:00:00.123456000Z", "2025-01-28T10:00:00.123456789Z", "text"),
        ("true", "maybe", "text"),
    ],
)
def test_one_late_value_decides_the_type(local, usual, late, kind):
    table = added(local, "o.csv", ["id,v", *(f"{n},{usual}" for n in range(99)), f"99,{late}"])
    assert table["columns"]["v"]["type"] == kind
    local.run()
    assert len(local.rows("shop")) == 100


def test_a_day_that_only_looks_like_the_others_is_named_by_its_line(local):
    table = added(local, "o.csv", ["id,v", *(f"{n},2025-01-28" for n in range(99)), "99,2025-02-30"])
    assert table["undecided"] == ["v: only some values are dates, so taken as text (o.csv, line 101)."]


@pytest.mark.parametrize("late", ["{}", '{"a": 1}'])
def test_a_late_object_among_numbers_is_kept_whole(local, late):
    added(local, "o.jsonl", [*(f'{{"id": {n}, "v": 1}}' for n in range(99)), f'{{"id": 99, "v": {late}}}'])
    local.run()
    assert local.rows("shop")[-1][:2] == (99, late.replace(" ", ""))


def test_a_file_is_read_once(local, monkeypatch):
    reads, chunks = [], FileReader.chunks
    monkeypatch.setattr(FileReader, "chunks", lambda reader, batch: reads.append(reader.label) or chunks(reader, batch))
    added(local, "o.csv", ["id,v", *(f"{n},{n}.5" for n in range(99))])
    assert reads == ["o.csv"]


@pytest.mark.starts_processes
def test_add_does_without_pandas(local):
    local.write("o.csv", "id,at\n1,2025-01-28T10:00:00Z\n")
    assert "pandas.core" not in imported_by(local, "add", "shop", "--from", "o.csv")
