"""Files as people really save them."""

import gzip
import io
import json
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from pipeline import limits
from tests.support.harness import counts, found

COLUMNS = {
    "order_id": "integer",
    "city": "text",
    "branch": "text",
    "placed": "date",
    "total": "decimal",
    "paid": "boolean",
}
CLEAN = (
    'order_id,city,branch,placed,total,paid\n1,Köln,0042,2025-03-04,1204.5,true\n2,"Genève,'
    ' CH",42,2025-03-28,-0.25,false\n'
)
ROWS = [(1, "Köln", "0042", "2025-03-04", "1204.5", True), (2, "Genève, CH", "42", "2025-03-28", "-0.25", False)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) | {"total": float(row[4])} for row in ROWS]
GERMAN = (
    "Order ID;City;Branch;Placed;Total;Paid\n1;Köln;0042;4.3.2025;1.204,50;WAHR\n2;Genève,"
    " CH;42;28.03.2025;0,25-;FALSCH\n"
)


def load(project, name, content, expect="promoted", source=None, table=None):
    (project.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    project.define(
        {"type": "file", "path": name} | (source or {}), t={"key": "order_id", "columns": COLUMNS} | (table or {})
    )
    return project.run(expect)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(table):
    pyarrow.parquet.write_table(table, content := io.BytesIO())
    return content.getvalue()


SHEET = [list(COLUMNS), *([*row[:3], datetime.fromisoformat(row[3]), float(row[4]), row[5]] for row in ROWS)]
SAVED = {
    "clean.csv": CLEAN,
    "excel-utf8.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.txt": GERMAN.replace(";", "\t").encode("utf-16"),
    "no-mark.csv": CLEAN.encode("utf-16-le"),
    "german.csv": GERMAN,
    "hint.csv": "sep=|\n" + GERMAN.replace(";", "|"),
    "titled.csv": "Orders, March;;;;;\nExported:;2025-04-01;;;;\n;;;;;\n" + GERMAN + ";;;;;\n\n",
    "us.CSV": "Paid, TOTAL, Placed, Branch, City,"
    ' OrderId,\nYes,"1,204.50",3/4/2025,0042,Köln,1,\nNo,(0.25),3/28/2025,42,"Genève, CH",2,\n',
    "british.csv": CLEAN.replace("2025-03-04", "04/03/2025").replace("2025-03-28", "28/03/2025"),
    "named.csv": CLEAN.replace("2025-03-04", '"March 4, 2025"').replace("2025-03-28", "28-Mar-2025"),
    "spaced.csv": CLEAN.replace(",", ", ").replace(",  CH", ", CH").replace(', "', ',"'),
    "unpacked.csv.gz": CLEAN,
    "unnamed-gzip.csv": gzip.compress(CLEAN.encode()),
    "underlined.csv": CLEAN.replace("\n", "\n--,----,,-,-,-\n", 1),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "list.json": "\ufeff" + json.dumps(RECORDS, indent=1),
    "series.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\r\n\r\n".join(
        json.dumps({name.upper(): value for name, value in record.items()}) for record in RECORDS
    ),
    "wide.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "book.xlsx": workbook(Notes=[["About", "this"], ["export", "file"]], Orders=[["Orders"], [], *SHEET]),
    "table.parquet": parquet(
        pa.Table.from_pylist(
            [r | {"placed": date.fromisoformat(r["placed"]), "total": Decimal(str(r["total"]))} for r in RECORDS]
        )
    ),
    "packed.parquet.gz": gzip.compress(parquet(pa.Table.from_pylist(RECORDS))),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_is_saved_it_gives_the_same_rows(local, name):
    local.configure(chunk_rows=1)
    # One date alone shows their order, and it could be a typo.
    day_first = {"us.CSV": False, "british.csv": True}.get(name)
    load(local, name, SAVED[name], source={"day_first": day_first})
    assert local.rows("t") == ROWS
    assert counts(local.run("unchanged"), "t") == {}


def test_blank_rows_are_filtered_and_damaged_lines_are_quarantined_with_their_place(project):
    lines = ",,,,,\n\norder_id,city,branch,placed,total,paid\n"
    lines += '3,"two\nlines",1,2025-01-01,junk,\n4,a,b,c,d,e,f\n5,short\nTotal,,,,99,\n'
    assert counts(load(project, "o.csv", CLEAN + lines), "t") == {
        "read": 9,
        "inserted": 2,
        "filtered": 3,
        "quarantined": 4,
    }
    entries = project.query("SELECT place, reasons FROM _quarantine")
    assert {place: reasons.partition(";")[0] for place, reasons in entries} == {
        "o.csv, line 7": 'total "junk" is not a number',
        "o.csv, line 9": "the line has more cells than the header",
        "o.csv, line 10": "the line has fewer cells than the header",
        "o.csv, line 11": "the last line looks like a total",
    }
    assert "(o.csv, line 7)" in project.log


@pytest.mark.parametrize(
    ("kind", "value", "setting", "expected"),
    [
        ("date", "03/04/2025", {"day_first": True}, "2025-04-03"),
        ("date", "03/04/2025", {"day_first": False}, "2025-03-04"),
        ("decimal", "1.234", {"decimal": ","}, "1234"),
        ("decimal", "1,234", {"decimal": ","}, "1.234"),
        ("integer", "1,000", {"decimal": "."}, 1000),
    ],
)
def test_what_is_ambiguous_stops_and_names_the_setting_that_decides(local, kind, value, setting, expected):
    content, table = f"order_id;v\n1;{value}\n", {"columns": {"order_id": "integer", "v": kind}}
    (finding,) = load(local, "o.csv", content, "error", table=table).findings
    assert f'"{value}" in the column v (line 2)' in finding.message and next(iter(setting)) in finding.advice
    load(local, "o.csv", content, source=setting, table=table)
    assert local.rows("t") == [(1, expected)]


def test_a_file_that_contradicts_its_setting_is_not_half_read_by_it(local):
    content = "order_id,v\n1,03/04/2025\n2,28/04/2025\n"
    record = load(
        local, "o.csv", content, "error", {"day_first": False}, {"columns": {"order_id": "integer", "v": "date"}}
    )
    assert "contradict day_first" in record.findings[0].message


def test_a_real_number_in_a_workbook_is_never_taken_for_thousands(local):
    content = workbook(S=[["order_id", "v"], [1, 1.234], [2, "1.234"], [3, "2,5"]])
    load(local, "o.xlsx", content, source={"decimal": ","}, table={"columns": {"order_id": "integer", "v": "float"}})
    assert local.rows("t") == [(1, 1.234), (2, 1234), (3, 2.5)]


def test_words_and_large_numbers_in_a_file_stay_as_they_are(project):
    content = "order_id,v\n9007199254740993,NA\n9007199254740992,n/a\n1,null\n2,None\n3,\n"
    load(project, "o.csv", content, table={"columns": {"order_id": "integer", "v": "text"}})
    assert project.rows("t") == [
        (1, "null"),
        (2, "None"),
        (3, None),
        (9007199254740992, "n/a"),
        (9007199254740993, "NA"),
    ]


BROKEN = {
    "header.csv": (CLEAN.partition("\n")[0], "held", "The source is empty"),
    "blank.csv": (CLEAN.partition("\n")[0] + "\n,,,,,\n", "held", "The source is empty"),
    "nothing.csv": ("", "error", "it is empty"),
    "quote.csv": (CLEAN + '3,"open\n4,x', "error", "line 4 has a quote that is never closed"),
    "twice.csv": (
        CLEAN.replace("city", "City").replace("branch", "CITY"),
        "error",
        '"City" and "CITY" would both be city',
    ),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "error", "cut off"),
    "cut.json": (json.dumps(RECORDS)[:-30], "error", "cut off"),
    "cut.jsonl": (json.dumps(RECORDS[0]) + '\n{"order', "error", "line 2 is cut off"),
    "cut.xlsx": (SAVED["book.xlsx"][:900], "error", "cut off"),
    "cut.parquet": (SAVED["table.parquet"][:900], "error", "cut off"),
    "tabs.xlsx": (workbook(March=SHEET, April=SHEET), "error", "Set sheet"),
    "russian.csv": (CLEAN.replace("Köln", "Москва").replace("è", "e").encode("cp1251"), "error", "set encoding"),
    "twice.json": (
        '[{"city": 1}, {"city": 1, "city": 2}]',
        "error",
        'after record 1, an object has the field "city" twice',
    ),
    "twice.jsonl": ('{"city": 1, "city": 2}', "error", 'in line 1, an object has the field "city" twice'),
    "reserved.csv": (CLEAN.replace("city", "_unreadable"), "error", "is reserved"),
    "far.parquet": (parquet(pa.table({"placed": pa.array([3_000_000], pa.date32())})), "error", "outside the years"),
    "orders.pdf": ("%PDF", "error", "does not end in"),
    "wide.csv": (",".join(f"c{n}" for n in range(limits.COLUMNS + 1)), "error", "the limit is 1,000"),
    "deep.json": ("[" * 5000, "error", "deeper than the limit"),
    "deep.jsonl": ('{"a":' * 200 + "1" + "}" * 200, "error", "deeper than the limit"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_an_empty_or_broken_file_leaves_the_rows_and_says_why(local, name):
    load(local, "good.csv", CLEAN)
    content, outcome, words = BROKEN[name]
    load(local, name, content, outcome)
    assert words in local.log and local.rows("t") == ROWS


def test_the_limits_on_size_are_enforced(local, monkeypatch):
    load(local, "long.csv", CLEAN.replace("Köln", "x" * 500_000))
    monkeypatch.setattr(limits, "FIELD_CHARACTERS", 400_000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES_ALWAYS_ALLOWED", 1_000_000)
    assert "line 2 has a field that is longer than the limit" in local.run("error", full=True).findings[0].message
    bomb = gzip.compress((CLEAN + " " * 20_000_000).encode())
    assert "500 times its size" in load(local, "bomb.csv.gz", bomb, "error").findings[0].message


def test_a_drop_folder_loads_each_file_once_in_order_and_again_if_it_changes(project):
    project.define(
        {"type": "file", "path": "inbox/*.csv"}, t={"write": "merge", "columns": {"id": "integer", "v": "text"}}
    )
    assert "does not exist" in project.run("error").findings[0].message
    for name, content in (("10", "id,v\n1,ten\n"), ("9", "V;ID\nnine;1\nnine;2\n"), ("~$9", "lock")):
        project.write(f"inbox/{name}.csv", content)
    assert counts(project.run(), "t") == {"read": 3, "inserted": 2, "duplicate": 1}
    assert project.rows("t") == [(1, "ten"), (2, "nine")]
    (project.root / "inbox/9.csv").unlink()
    (project.root / "inbox/10.csv").touch()
    assert counts(project.run("unchanged"), "t") == {}
    project.write("inbox/10.csv", "id,v\n1,edited\n")
    project.write("inbox/11.csv", "id\n3\n")
    assert found(project.run("blocked")) == [("column_missing", "block")]
    project.write("inbox/11.csv", "id,v\n3,\n")
    assert counts(project.run(), "t") == {"read": 2, "inserted": 1, "updated": 1}


def values(project):
    return sorted(row[0] for row in project.rows("t"))


def test_without_a_key_repeated_rows_are_kept_and_order_changes_nothing(project):
    table = {"key": [], "columns": {"v": "integer", "w": "text"}}
    assert counts(load(project, "o.csv", "v,w\n1,a\n2,a\n1,a\nx,a\nx,a\n", table=table), "t") == {
        "read": 5,
        "inserted": 3,
        "quarantined": 2,
    }
    project.configure(chunk_rows=2)
    load(project, "o.csv", "w,v\na,x\na,2\na,1\na,1\na,x\n", "unchanged", table=table)
    load(project, "o.csv", "v,w\n1,a\n2,a\n2,a\n", table=table)
    assert (values(project), project.reasons()) == ([1, 2, 2], [])


def test_without_a_key_each_file_of_a_drop_folder_keeps_its_own_rows(project):
    table = {"key": [], "write": "merge", "columns": {"v": "integer"}}
    project.define({"type": "file", "path": "in/*.csv"}, t=table)
    project.write("in/a.csv", "v\n1\n1\nnone\nnone\n")
    project.write("in/b.csv", "v\n1\n2\nx\n")
    project.run()
    project.write("in/b.csv", "v\n1\n3\n")
    project.run()
    assert (values(project), len(project.reasons())) == ([1, 1, 1, 3], 2)
    project.define({"type": "file", "path": "in/*.csv"}, t=table | {"null_markers": ["none"]})
    assert counts(project.run(), "t") == {"read": 2, "inserted": 2}


def test_a_nul_character_costs_only_its_row(local):
    load(local, "o.csv", CLEAN + "3,a\0b,1,2025-01-01,1,true\n")
    assert local.rows("t") == ROWS and "NUL" in local.log


def test_a_first_accent_far_into_the_file_is_still_utf_8(local):
    start = "order_id,v\n" + "".join(f"{n},{'x' * 1000}\n" for n in range(1, 130))
    content = f"{start}130,".ljust(2**17 - 4, "x") + "\n0,ä\n"
    load(local, "o.csv", content, table={"columns": {"order_id": "integer", "v": "text"}})
    assert local.rows("t")[0] == (0, "ä")


def test_utf_8_is_read_as_such_whatever_charset_a_value_names(local):
    values = ["<meta charset=windows-1251>", "Köln\x1a"]
    content = "order_id,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate([*values, "x"]))
    load(local, "o.csv", content, table={"columns": {"order_id": "integer", "v": "text"}})
    assert local.rows("t")[:2] == list(enumerate(values))


def test_a_total_is_set_aside_with_its_footnotes_but_only_at_the_end(local):
    content = "v,n\nTotal,1\nShell,2\nTotal (2 rows),3\n\nExported by Ada,\n"
    load(local, "o.csv", content, table={"key": "v", "columns": {"v": "text", "n": "integer"}})
    assert local.rows("t") == [("Shell", 2), ("Total", 1)]


def test_a_formula_that_was_never_calculated_is_not_an_empty_cell(local):
    content = workbook(S=[["order_id", "v"], [1, 2], [2, "=B2*2"]])
    load(local, "o.xlsx", content, table={"columns": {"order_id": "integer", "v": "text"}})
    assert local.rows("t") == [(1, "2")] and "a formula has no result" in local.log


def test_a_calculated_formula_gives_its_result(local):
    unsaved = zipfile.ZipFile(io.BytesIO(workbook(S=[["order_id", "v"], [2, "=A2*2"]])))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as saved:
        for name in unsaved.namelist():
            part = unsaved.read(name).replace(b'fullCalcOnLoad="1"', b"")
            saved.writestr(name, re.sub(b"</f>.*?</c>", b"</f><v>4</v></c>", part))
    load(local, "o.xlsx", content.getvalue(), table={"columns": {"order_id": "integer", "v": "integer"}})
    assert local.rows("t") == [(2, 4)]


@pytest.mark.parametrize("name", ["orders.json", "orders.jsonl"])
def test_half_an_emoji_costs_one_row_and_whole_ones_stay_whole(local, name):
    # The long one crosses several of the parser's reads, each time at another place in a pair.
    cities = ["cut \ud83d", "\ude00 cut", "\\ud83d", "\\\U0001f600", "x\U0001f600" * 80_000]
    records = [RECORDS[0] | {"order_id": number, "city": city} for number, city in enumerate(cities)]
    load(local, name, json.dumps(records) if name.endswith("json") else "\n".join(map(json.dumps, records)))
    assert [row[1] for row in local.rows("t")] == cities[2:]
    assert [reason.endswith("bytes that are not UTF-8") for reason in local.reasons()] == [True, True]
