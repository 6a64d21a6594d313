"""Text is read many lines at a time. No result depends on where those blocks end, or on which library reads one."""

import csv
import io
import json
import sys
import threading
import tracemalloc
from contextlib import closing
from decimal import Decimal
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from pipeline.sources.files import delimited, json_lines
from pipeline.sources.nested import Flattener
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.real_numbers import is_real_number
from pipeline.sources.record_places import numbered_places
from pipeline.sources.spool import Spool
from pipeline.values import REAL_NUMBERS
from tests.sources.test_file_layout import chunks, read, stop
from tests.sources.test_files import workbook

NAMES = ["id", "name", "amount"]
CELLS = ["plain", "", " ", "a,b", 'a "b"', "two\nlines", "a\r\n\r\nb", "\ufeffé😀", "C:\\data", "nul\0"]


def placed(project, content, name="o.csv", expected=NAMES, **settings):
    found = chunks(project, content, name, expected, **settings)
    return [pair for chunk in found for pair in chunk.filled()], sum(chunk.filtered for chunk in found)


@pytest.mark.parametrize("block", [1, 50, 1 << 20])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_written_cells_come_back_with_their_line_wherever_a_block_ends(local, monkeypatch, block, line_end):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    random, text, written = Random(7), "id,name,amount" + line_end, []
    for number in range(120):
        row = [random.choice(CELLS), random.choice(CELLS), str(number)]
        record = {name: cell for name, cell in zip(NAMES, row, strict=True) if cell}
        written.append((record, f"o.csv, line {len(text.encode().splitlines()) + 1}"))
        csv.writer(line := io.StringIO()).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + line_end
    assert placed(local, text, quoting="double") == (written, 0)


@pytest.mark.parametrize("seed", range(12))
def test_a_messy_file_reads_alike_by_column_and_line_by_line(local, monkeypatch, seed):
    random = Random(seed)
    odd = ["", ",,", "id,name,amount", "Subtotal,,9", "a note", "1,2,3,4", "1,2,3,", '7,12",1', '8,"a\nb",1', "Total,,"]
    lines = [random.choice(odd) if random.random() < 0.2 else f"{number},bolt,{number}.25" for number in range(80)]
    content = "id,name,amount\n" + "\n".join(lines)
    whole = placed(local, content)
    assert len(whole[0]) + whole[1] == len(lines) - (lines[-1] == "")
    assert any(UNREADABLE in record for record, _ in whole[0])
    monkeypatch.setattr(delimited, "_BLOCK", 40)
    local.configure(chunk_rows=3)
    assert placed(local, content) == whole
    monkeypatch.setattr(delimited.Delimited, "_by_columns", lambda *_: None)
    assert placed(local, content) == whole


@pytest.mark.parametrize("name", ["o.json", "o.jsonl"])
@pytest.mark.parametrize("odd", ["null", "NaN"])
def test_json_numbers_keep_their_digits_whichever_parser_reads_them(local, name, odd):
    written = ["1.10", "7", "7.0", "1e3", "0.00000010", "123456789012345678901234567890", '[1.50,{"b":1,"a":"}"}]']
    lines = [f'{{"v":{value},"w":{odd}}}' for value in written]
    content = "\n".join(lines) if name == "o.jsonl" else f"[{','.join(lines)}]"
    assert [row[0] for row in read(local, content, name)[1:]] == [
        *("1.10", "7", "7.0", "1000", "0.00000010", "123456789012345678901234567890"),
        '[1.5,{"a":"}","b":1}]',
    ]


def test_a_json_line_that_is_rejected_keeps_its_number_in_a_later_block(local, monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK", 30)
    content = '{"id":1}\n' * 9 + '\n{"id":NaN}\n{"id":2}\n'
    records, blank = placed(local, content, "o.jsonl")
    assert (records[-2:], blank) == ([({}, "o.jsonl, line 11"), ({"id": "2"}, "o.jsonl, line 12")], 1)
    assert 'in line 13, an object has the field "a" twice' in stop(local, content + '{"id":{"a":1,"a":2}}', "o.jsonl")


def test_each_cell_tells_whether_it_held_a_real_number(local):
    (chunk,) = chunks(local, '{"a":1.5,"ab":"1.5"}\n{"a":"1.5","ab":2.5}\n{"a":1}\n{"a":1.5,"ab":2.5}', "o.jsonl")
    assert is_real_number(chunk.records, "a").to_pylist() == [True, False, False, True]
    assert is_real_number(chunk.records, "ab").to_pylist() == [False, True, False, True]
    assert is_real_number(chunk.records.slice(1, 2), "ab").to_pylist() == [True, False]
    assert not is_real_number(chunk.records.drop_columns(REAL_NUMBERS), "a").true_count


def test_two_spellings_of_a_field_are_one_column_unless_a_record_has_both(local):
    assert read(local, '{"ID":1}\n{"id":2}', "o.jsonl", ["id"]) == [("id",), ("1",), ("2",)]
    assert read(local, '{"a.b":1}\n{"a":{"b":2}}', "o.jsonl") == [("a.b",), ("1",), ("2",)]
    assert "would both be named" in stop(local, '{"a.b":1}\n{"a.b":1,"a":{"b":2}}', "o.jsonl")


def python_calls(work):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return calls


def records(count):
    return [{"id": n, "name": f'a "b",\n{n}' if n % 3 else None, "amount": n + 0.5} for n in range(count)]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([NAMES, *(row.values() for row in rows)])
    return text.getvalue()


SAVED_AS = {
    "o.csv": as_csv,
    "o.json": json.dumps,
    "o.jsonl": lambda rows: "\n".join(map(json.dumps, rows)),
    "o.xlsx": lambda rows: workbook(S=[NAMES, *(list(row.values()) for row in rows)]),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_no_python_runs_for_each_row_of_a_healthy_file(local, name):
    few, many = (SAVED_AS[name](records(count)) for count in (200, 2200))
    chunks(local, few, name, NAMES)
    calls = [python_calls(lambda content=content: chunks(local, content, name, NAMES)) for content in (few, many)]
    assert calls[1] - calls[0] < 500


def test_no_python_runs_for_each_long_text_with_escapes(local):
    content = "".join(json.dumps({"id": n, "name": 'é "so" ' * 100}) + "\n" for n in range(2000))
    chunks(local, content, "o.jsonl", NAMES)
    assert python_calls(lambda: chunks(local, content, "o.jsonl", NAMES)) < 4000


def test_no_python_runs_for_each_field_of_a_page():
    def calls(count):
        page = [{"id": n, "at": {"lat": Decimal("1.50"), "ok": True} if n % 2 else None} for n in range(count)]
        return python_calls(lambda: list(Flattener(["id", "at.lat"]).tables(page, count)))

    calls(2)
    assert calls(2000) == calls(20)


def test_a_few_records_of_a_spooled_chunk_do_not_keep_the_rest_in_memory(tmp_path):
    with closing(Spool(tmp_path)) as spool:
        for _ in range(10):
            spool.append(Chunk(pa.table({"v": ["x" * 100] * 1000}), numbered_places("o.csv", "line", range(1000))))
        tracemalloc.start()
        picked = [chunk for chunk, _ in spool.pick(np.arange(10) * 1000)]
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert picked[9].filled() == [({"v": "x" * 100}, "o.csv, line 0")]
    assert held < 600_000
