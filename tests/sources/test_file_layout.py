"""A file is parted into header, rows and cells as it was meant, or the run stops and names a setting."""

import io
import json
import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from ruamel.yaml import YAML

from pipeline.definition.code import Code
from pipeline.errors import Failure
from pipeline.quoting import quoting_if
from pipeline.sources.files import FileSource, documents
from pipeline.sources.files.reader import FileReader
from pipeline.sources.pull import UNREADABLE, Request
from pipeline.values import REAL_NUMBERS, utc_now
from tests.sources.test_files import CLEAN, ROWS, load, workbook
from tests.support.harness import counts


def save(project, name, content):
    (project.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@quoting_if(lambda: True)
def chunks(project, content, name="o.csv", expected=(), **settings):
    """Of a copy whose own name says nothing."""
    save(project, "copy", content)
    request = Request(project.workspace, "db", utc_now(), None, None, dict.fromkeys(expected), Code("", {}), {})
    return list(
        FileReader(project.root / "copy", name, FileSource(type="file", path=name, **settings), request).chunks()
    )


def read(project, content, name="o.csv", expected=(), **settings):
    """The column names, and then each readable row."""
    records = [
        {column: cell for column, cell in row.items() if column != REAL_NUMBERS}
        for chunk in chunks(project, content, name, expected, **settings)
        for row in chunk.records.to_pylist()
    ]
    good = [row for row in records if not row.pop(UNREADABLE, None)]
    return [tuple(records[0]), *(tuple(row.values()) for row in good)]


def stop(project, content, name="o.csv", expected=(), **settings):
    with pytest.raises(Failure) as stopped:
        chunks(project, content, name, expected, **settings)
    return f"{stopped.value.message} {stopped.value.advice}"


def added(project, name, content, *options):
    """The settings that `add` wrote down beyond the path."""
    save(project, name, content)
    project.cli("add", "shop", "--from", name, *options)
    source = YAML(typ="safe").load(project.read("datasets/shop/dataset.yml"))["sources"]["shop"]
    return {setting: value for setting, value in source.items() if setting not in ("type", "path")}


def edited(rows, edit):
    book = openpyxl.load_workbook(io.BytesIO(workbook(S=rows)))
    edit(book["S"])
    book.save(content := io.BytesIO())
    return content.getvalue()


def column(*values):
    return "id,v\n" + "\n".join(f"{number},{value}" for number, value in enumerate(values, 1))


# The end of a file


@pytest.mark.parametrize("write", ["merge", "append"])
def test_a_value_that_was_cut_off_is_never_published(project, write):
    table = {"write": write, "key": "id", "columns": {"id": "integer", "v": "decimal"}}
    whole = column("10.25", "99.95", "1234.56")
    assert counts(load(project, "o.csv", whole[:-5], table=table), "t")["quarantined"] == 1
    assert project.rows("t") == [(1, "10.25"), (2, "99.95")] and "cut off" in project.reasons()[0]
    load(project, "o.csv", whole, table=table)
    assert project.rows("t")[2] == (3, "1234.56")


@pytest.mark.parametrize(
    "values",
    [
        ("10.25", "7.50", "99.00", "1234.56"),
        ("2025-01-09", "2025-02-11", "2025-02-12", "2025-03-14"),
        ("10115", "20095", "80331", "50667", "60311", "70173"),
        ("A-1001", "A-1002", "A-1003", "A-1004"),
        ("active", "closed", "active", "closed", "active"),
    ],
)
@pytest.mark.parametrize("chunk_rows", [1, 1000])
def test_wherever_the_last_value_is_cut_its_row_is_set_aside_and_a_whole_one_loads(local, values, chunk_rows):
    local.configure(chunk_rows=chunk_rows)
    whole = column(*values)
    assert [row[1] for row in read(local, whole)[1:]] == list(values)
    for missing in range(1, len(values[-1]) + 2):
        assert [row[1] for row in read(local, whole[:-missing])[1:]] == list(values[:-1])


@pytest.mark.parametrize(
    "values",
    [("10.5", "3", "7.25", "12"), ("10", "200", "3"), ("New York", "Los Angeles", "Paris"), ("a", "", "b", ""), ("7",)],
)
def test_a_last_value_that_is_short_like_others_loads(local, values):
    assert len(read(local, column(*values))) == len(values) + 1


def test_a_last_value_that_stops_at_its_decimal_point_is_set_aside(local):
    assert read(local, column("10.5", "3", "12."))[1:] == [("1", "10.5"), ("2", "3")]


def test_only_the_chunk_that_ends_without_a_line_end_says_so(local):
    local.configure(chunk_rows=1)
    assert [chunk.open_ended for chunk in chunks(local, "ID,V\n1,a\n2,b", expected=["id", "v"])] == [None, "v"]
    for closed in ("id,v\n1,a\n2,b\n", 'id,v\n1,a\n2,"b"', "id,v\n1,a\n "):
        assert [chunk.open_ended for chunk in chunks(local, closed)] == [None, None]


# Quotes and separators

MERGED = 'id\ttitle\tyear\n1\t"Open start\t1999\n2\tPlain\t2001\n3\tSingle 12"\t2002\n4\tLast\t2003\n'


@pytest.mark.parametrize("content", [MERGED, MERGED.replace("\t", ",")])
def test_two_stray_quotes_do_not_make_one_row_of_three(local, content):
    assert "Set quoting" in stop(local, content)
    assert [row[1] for row in read(local, content, quoting="none")[1:]] == [
        '"Open start',
        "Plain",
        'Single 12"',
        "Last",
    ]
    assert len(read(local, content, quoting="double")) == 3


def test_a_cell_may_have_line_breaks_and_separators(local):
    assert read(local, 'id,to,n\n1,"1 Main St, Flat 4\nLeeds, UK",5\n')[1] == ("1", "1 Main St, Flat 4\nLeeds, UK", "5")


@pytest.mark.parametrize(
    ("content", "values", "settings"),
    [
        ('id\tv\n1\t"Blue" Hour\n2\tPlain\n', ['"Blue" Hour', "Plain"], {"separator": "\t", "quoting": "none"}),
        ('id,v\n1,"12\\" long, steel"\n2,"C:\\data"\n', ['12" long, steel', "C:\\data"], {"quoting": "backslash"}),
        ('id,v\n1,"two\nlines"\n', ["two\nlines"], {"quoting": "double"}),
        ('id,v\n1,"C:\\data\\"\n2,"a ""b"""\n', ["C:\\data\\", 'a "b"'], {}),
    ],
)
def test_quotes_that_have_one_reading_get_it_and_add_writes_it_down(local, content, values, settings):
    assert added(local, "o.csv", content, "--key", "id") == settings
    local.run()
    assert [row[1] for row in local.rows("shop")] == values


def test_another_quoting_is_found_however_late_it_shows(local):
    rows = read(local, column(*["plain"] * 500, '"Blue" Hour', "last\n"))
    assert len(rows) == 503 and rows[501] == ("501", '"Blue" Hour')


@pytest.mark.parametrize("rest", ['1,"Blue" Hour\n2,"Plain"\n', '1,"He said "no" twice"\n', '1,Plain\n2,"cut'])
def test_a_broken_quote_is_not_taken_for_text(local, rest):
    assert "Set quoting" in stop(local, f"id,v\n{rest}")


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize(
    "rest",
    [
        '2,"y\n3,z\n4,w',
        '2,"1 Main St\nLeeds',
        '2,"1 Main St\nLeeds, U',
        '2,"a ""b"" c\nd,e',
        '2,"12\\" long\nsteel, gr',
    ],
)
def test_the_lines_after_a_quote_that_is_never_closed_are_not_taken_for_rows(local, rest, end):
    content = f"id,v\n1,x\n{rest}{end}"
    told = stop(local, content)
    assert "line 3 has a quote" in told and "Set quoting" in told
    assert read(local, content, quoting="none")[2][1].startswith('"')


def test_a_separator_that_is_in_doubt_stops(local):
    assert "Set separator" in stop(local, "item;price, net\nbolt;1,5\nnut;2,5\n")


# Headers

PARTS = "".join(f"part{letter},east,red\n" for letter in "abcdefgh")
TWO_ROWS = "Date,Place,Travel,,Cost\n,,Air,Rail,\n2025-04-14,Leeds,10.5,,10.5\n2025-04-19,York,,16.5,16.5\n"
NOTES = [["Site", "North yard", None, "weekly"], ["Owner", None, None, "stores"], ["item", "shelf", "count", "weight"]]


@pytest.mark.parametrize(
    "content",
    [
        "item,shelf\n" + PARTS,
        "item,shelf\nbolt,north\nnut,south\n" + PARTS * 2,
        TWO_ROWS,
        "Region,Sales,\n,2019,2020\nNorth,1,2\nSouth,3,4\n",
        "item,weight\ntext,kg\nbolt,1.5\nnut,2.5\n",
        "Site,North\nExported,2025-01-01\nitem,count\nbolt,1\nnut,2\n",
        "1.5e+00,2.5e+00\n3.5e+00,4.5e+00\n",
        "bolt,$5\nnut,$7\n",
        "bolt,2000\nnut,350\n",
        "Ada,1990,2020\nBo,1985,2019\n",
        "Ada,London,\nBo,Leeds,5\nCy,York,6\n",
        "Ada Lovelace,London\nAlan Turing,Leeds\nGrace Hopper,Kansas City\n",
        "red\ngreen\nblue\n",
        PARTS,
    ],
)
def test_a_row_is_never_taken_for_the_header_nor_a_header_for_a_row(local, content):
    assert "Set header_line" in stop(local, content)


@pytest.mark.parametrize(
    ("name", "content", "names", "rows"),
    [
        ("o.csv", "district,2018\nnorth,5\nsouth,7\n", ("district", "2018"), 2),
        ("o.csv", "Scan twelve,taken Monday, March third\nwave,level\n" + "40,9.7\n" * 4, ("wave", "level"), 4),
        ("o.csv", "Scan twelve,taken Monday, March third\nx,y\n" + "40,9.7\n" * 2, ("x", "y"), 2),
        ("o.csv", "tag\nred\nblue;green\n", ("tag",), 2),
        ("o.tsv", "name\nLovelace, Ada\nTuring\n", ("name",), 2),
        ("o.csv", "Name,Home Town\nAda,London\nBo,Leeds\n", ("Name", "Home Town"), 2),
        ("o.csv", "hero,lair\nAda,London\nBo,Leeds\n", ("hero", "lair"), 2),
        ("o.csv", "hero,age\nAda,NA\nBo,5\n", ("hero", "age"), 2),
        ("o.csv", "id,amount,note,amount\n1,5,a,6\n", ("id", "amount", "note", "amount_2"), 1),
        ("o.xlsx", workbook(S=NOTES + [[f"part{n}", "east", n, n + 0.5] for n in range(6)]), tuple(NOTES[2]), 6),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_header_that_has_one_reading_is_found_with_or_without_a_contract(local, name, content, names, rows):
    header, *found = read(local, content, name)
    assert (header, len(found)) == (names, rows)
    assert read(local, content, name, names) == [header, *found]


def test_a_setting_reads_what_cannot_be_guessed(local):
    assert read(local, "1.5,2\n3.5,4\n", header_line="none") == [("column_1", "column_2"), ("1.5", "2"), ("3.5", "4")]
    header, *rows = read(local, TWO_ROWS, header_line=[1, 2])
    assert (header, len(rows)) == (("Date", "Place", "Travel Air", "Travel Rail", "Cost"), 2)


def test_short_rows_name_the_setting_that_fills_them(local):
    content = "id,answer,approve\n1,maybe\n2,never"
    save(local, "o.csv", content)
    assert "short_rows" in local.cli("add", "shop", "--from", "o.csv", code=1).output
    added(local, "o.csv", content, "--set", "short_rows=fill", "--key", "id")
    local.run()
    assert local.rows("shop") == [(1, "maybe", None), (2, "never", None)]
    assert read(local, "id,a,b\n1,x,y\n2,x", short_rows="fill")[1:] == [("1", "x", "y")]


def test_a_second_column_of_an_expected_name_stops(local):
    assert "amount_2" in stop(local, "id,amount,amount\n1,5,6\n", expected=["id", "amount"])


@pytest.mark.parametrize("settings", [{}, {"header_line": 1}])
def test_a_file_that_lost_its_header_stops_without_quoting_a_row(local, settings):
    message = stop(local, "Ada,Secret\nBo,Hush\n", expected=["name", "word"], **settings)
    assert "none of the expected column names" in message and "Secret" not in message


def test_a_row_above_the_header_is_not_skipped_as_a_title(local):
    assert "as full as a row" in stop(local, "bolt,1\nitem,n\nnut,2\n", expected=["item", "n"])


@pytest.mark.parametrize("source", [{}, {"header_line": 4}])
def test_every_line_but_the_header_is_counted(local, source):
    record = load(local, "o.csv", "sep=,\nOrders\n\n" + CLEAN + "\n", source=source)
    assert counts(record, "t") == {"read": 6, "inserted": 2, "filtered": 4}


def test_blank_lines_of_json_lines_are_counted(local):
    (chunk,) = chunks(local, '{"id": 1}\n\n{"id": 2}\n', "o.jsonl")
    assert (len(chunk.records), chunk.filtered) == (2, 1)


# Totals, titles and further tables

TRAVEL = "Travel,\n,\nKind,Amount\nRail,10.5\nAir,20.5\n"


@pytest.mark.parametrize(
    "between",
    [
        "Grand Total,31\n,\nPaper,\n,\nKind,Amount\n",
        "Total,31\n\n",
        "Subtotal,31\n",
        "\nPaper,\n",
        "\ufeffKind,Amount\n",
        "KIND,AMOUNT\n",
    ],
)
def test_totals_and_titles_between_rows_are_not_published(local, between):
    content = f"{TRAVEL}{between}Pens,4\nInk,5\n\nSource: the ledger,\n"
    assert [kind for kind, _ in read(local, content)[1:]] == ["Rail", "Air", "Pens", "Ink"]
    assert sum(len(chunk.records) + chunk.filtered for chunk in chunks(local, content)) == content.count("\n") - 1


@pytest.mark.parametrize("second", ["Amount,Kind\n4,Pens\n", "\nPerson,Age\nAda,36\n"])
def test_a_second_table_with_other_columns_stops(local, second):
    assert "a file or a sheet of its own" in stop(local, TRAVEL + second, expected=["kind", "amount"])


@pytest.mark.parametrize("padding", ["", ","])
def test_a_narrower_table_of_footnotes_is_set_aside(local, padding):
    content = f"city,year,people\nBonn,2020,5\nUlm,2021,7\n\nmark,Footnote{padding}\n1,Estimated{padding}\n"
    assert [row[0] for row in read(local, content, expected=["city", "year", "people"])[1:]] == ["Bonn", "Ulm"]


# Settings and encodings


def test_add_writes_down_what_it_guessed_and_nothing_for_a_plain_file(local):
    content = "Orders\n\nid;city\n1;São Paulo\n2;Peña\n".encode("cp1252")
    assert added(local, "o.csv", content) == {"encoding": "cp1252", "header_line": 3, "separator": ";"}
    assert not local.run().findings and local.rows("shop") == [(1, "São Paulo"), (2, "Peña")]
    save(local, "plain.csv", "id,city\n1,Köln\n")
    local.cli("add", "plain", "--from", "plain.csv")
    assert "path: plain.csv\n\n" in local.read("datasets/plain/dataset.yml")


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (CLEAN, {"encoding": "cp1252"}),
        (CLEAN, {"separator": ";"}),
        (CLEAN, {"header_line": 2}),
        (CLEAN.replace('"Genève, CH"', '"Genève" CH'), {"quoting": "double"}),
    ],
)
def test_a_file_that_contradicts_a_setting_stops_and_names_it(local, content, setting):
    (finding,) = load(local, "o.csv", content, "error", setting).findings
    assert next(iter(setting)) in finding.message + finding.advice


def test_a_code_page_that_reads_otherwise_than_the_western_one_stops_and_shows_both(local):
    content = "id,city\n1,Łódź\n".encode("cp1250")
    message = stop(local, content)
    assert 'line 2 reads "Łódź" in cp1250, but "£ódŸ" in cp1252' in message and "set encoding" in message
    assert read(local, content, encoding="cp1250")[1] == ("1", "Łódź")
    table = {"key": "id", "columns": {"id": "integer", "city": {"type": "text", "sensitive": True}}}
    load(local, "o.csv", content, "error", table=table)
    assert "ód" not in local.log


@pytest.mark.parametrize(
    ("city", "encoding"), [("Łódź", "cp1250"), ("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("Klaipėda", "cp1257")]
)
def test_one_foreign_word_is_not_outvoted_by_english_ones(local, city, encoding):
    english = "".join(f"{n},The town of New London\n" for n in range(200))
    assert f'reads "{city}" in {encoding}' in stop(local, f"id,city\n{english}200,{city}\n".encode(encoding))


def test_western_text_loads_with_its_setting_or_where_it_is_beyond_doubt(local):
    load(local, "o.csv", CLEAN.encode("cp1252"), source={"encoding": "cp1252"})
    assert local.rows("t") == ROWS
    assert read(local, "id,city\n1,Köln\n".encode("cp1252"))[1] == ("1", "Köln")


# Workbooks, Parquet and JSON


def test_a_workbook_in_the_strict_format_is_read(local):
    content = rewritten(
        workbook(S=[["id", "item"], [1, "bolt"]]),
        (b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/spreadsheetml/main"),
        (b"schemas.openxmlformats.org/officeDocument/2006/rel", b"purl.oclc.org/ooxml/officeDocument/rel"),
    )
    assert read(local, content, "o.xlsx") == [("id", "item"), ("1", "bolt")]


def rewritten(content, *replacements):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name)
            for replacement in replacements:
                part = part.replace(*replacement)
            new.writestr(name, part)
    return result.getvalue()


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        ("first_x000D_\nsecond", "General", "first\r\nsecond"),
        (timedelta(hours=25), "[h]:mm", "25:00:00"),
        (25 / 24, "h:mm", "25:00:00"),
        (7.5 / 24, "h:mm", "07:30:00"),
        (-timedelta(minutes=90), "[h]:mm", "-01:30:00"),
        (datetime.fromisoformat("2025-03-04T05:06:07"), "h:mm", "2025-03-04T05:06:07"),
        (date(1900, 1, 1), "yyyy-mm-dd", "1900-01-01"),
        (date(1850, 6, 1), "yyyy-mm-dd", "1850-06-01"),
        (42, "00000", "00042"),
        (9007199254740992, "General", "9007199254740992"),
        ("#N/A", "General", "#N/A"),
    ],
)
def test_a_cell_of_a_workbook_gives_what_it_means(local, value, form, text):
    rows = [[], [None, "id", "v"], [None, 1, value]]
    content = edited(rows, lambda sheet: setattr(sheet["C3"], "number_format", form))
    assert read(local, content, "o.xlsx") == [("id", "v"), ("1", text)]


def test_a_merged_label_holds_for_all_its_rows_and_a_merged_number_does_not_count_twice(local):
    rows = [["region", "n"], ["north", 1], [None, 2], ["south", 3], ["west", None]]
    content = edited(rows, lambda sheet: [sheet.merge_cells(cells) for cells in ("A2:A3", "B4:B5")])
    assert read(local, content, "o.xlsx")[1:] == [("north", "1"), ("north", "2"), ("south", "3")]


def test_a_sheet_that_is_too_large_to_load_is_refused(local):
    content = edited([["id"], [1]], lambda sheet: sheet.cell(1_000_000, 16_000, "stray"))
    assert "more than the limit" in stop(local, content, "o.xlsx")


def test_parquet_times_of_96_bits_keep_their_century(local):
    times = ["9999-12-31T00:00:00", "1600-01-01T00:00:00"]
    table = pa.table({"valid_to": pa.array(map(datetime.fromisoformat, times), pa.timestamp("us"))})
    pyarrow.parquet.write_table(table, content := io.BytesIO(), use_deprecated_int96_timestamps=True)
    assert [row[0] for row in read(local, content.getvalue(), "o.parquet")[1:]] == times


@pytest.mark.parametrize(
    ("name", "content"), [("o.json", '[{"v":NaN},{"v":"NaN"}]'), ("o.jsonl", '{"v":NaN}\n{"v":"NaN"}')]
)
def test_nan_in_json_is_no_value(local, name, content):
    assert read(local, content, name)[1:] == [(None,), ("NaN",)]


@pytest.mark.parametrize("block", [1, 7, 1 << 20])
def test_json_reads_alike_wherever_its_blocks_end_and_a_fault_gets_its_line(local, monkeypatch, block):
    monkeypatch.setattr(documents, "_BLOCK", block)
    records = [{"id": n * 1001, "v": 'é"\\' * n, "ok": True} for n in range(30)]
    content = json.dumps({"count": 123456789.25, "other": [{"id": 0}], "data": {"rows": records}}, indent=1)
    assert read(local, content, "o.json", records="data.rows")[1:] == [(str(r["id"]), r["v"], "true") for r in records]
    line = content[: content.index("20020")].count("\n") + 1
    assert f"line {line} is cut off, or is not valid JSON" in stop(
        local, content.replace("20020", "oops"), "o.json", records="data.rows"
    )
