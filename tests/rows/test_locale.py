"""A file's decimal mark and day order apply when casting, and no stray value or setting bends the rest."""

import json
from datetime import date, timedelta

import pyarrow as pa
import pytest

from pipeline.run import workers
from tests.sources.test_files import parquet, workbook
from tests.support.harness import counts, found

WEIGHTS = [f"{1 + n / 1000:.3f}" for n in range(1, 1001)]
US_DAYS = [f"04/{day}/2026" for day in range(13, 23)]


def lines(values, separator=",", first=1):
    return f"id{separator}v\n" + "".join(f'{n}{separator}"{value}"\n' for n, value in enumerate(values, first))


def define(project, kind, path="o.csv", table=None, **source):
    columns = {"id": "integer", "v": kind}
    project.define({"type": "file", "path": path} | source, t={"write": "merge", "columns": columns} | (table or {}))


def values(project, table="t"):
    return [row[1] for row in project.rows(table)]


def records(project):
    return [json.loads(record) for (record,) in project.query("SELECT record FROM _quarantine")]


def source_of(project):
    text = project.read("datasets/shop/dataset.yml").partition("tables:")[0]
    return [line.partition("  #")[0].strip() for line in text.splitlines()]


def cleaning(project, body):
    project.write("datasets/shop/tidy.py", f"from decimal import Decimal\ndef rows(f):\n    {body}\n    return f\n")
    return {"clean": "tidy.rows", "expects": ["id", "v"]}


@pytest.mark.parametrize("setting", [{}, {"decimal": "."}])
def test_one_decimal_comma_among_a_thousand_weights_is_set_aside(project, setting):
    project.write("o.csv", lines([*WEIGHTS, "1,5"]))
    define(project, "float", **setting)
    assert counts(project.run(), "t") == {"read": 1001, "inserted": 1000, "quarantined": 1}
    assert values(project) == [float(weight) for weight in WEIGHTS]
    assert project.reasons() == ['v "1,5" has a decimal comma where a point is expected']


@pytest.mark.parametrize("strays", [["1,5"], ["1,5", "2,5", "3,5"]])
def test_strays_do_not_decide_where_no_mark_is_usual(local, strays):
    local.write("o.csv", lines([*WEIGHTS, *strays], ";"))
    define(local, "float")
    assert "Set decimal" in local.run("error").findings[0].advice


def test_add_takes_the_weights_as_numbers_and_says_that_the_stray_will_be_set_aside(local):
    local.write("o.csv", lines([*WEIGHTS, "1,5"]))
    added = local.json("add", "shop", "--from", "o.csv")["tables"]["shop"]
    assert added["undecided"] == ["v: 1 row will be quarantined, for another decimal mark than the rest."]
    assert 'decimal: "."' in source_of(local)
    local.run()
    assert values(local, "shop") == [float(weight) for weight in WEIGHTS]


def test_typos_in_another_column_do_not_make_add_multiply_the_weights(local):
    boxes = ['"1,5"', '"2,5"', *["1"] * 998]
    local.write("o.csv", "v,boxes\n" + "".join(f"{v},{n}\n" for v, n in zip(WEIGHTS, boxes, strict=True)))
    assert "--set decimal=" in local.cli("add", "shop", "--from", "o.csv", code=1).output


@pytest.mark.parametrize("ambiguous", [1, 499])
def test_one_day_first_date_does_not_turn_the_others(local, ambiguous):
    local.write("o.csv", lines(US_DAYS))
    define(local, "date")
    local.run()
    local.write("o.csv", lines(["03/04/2026"] * ambiguous + ["30/04/2026"], first=100))
    assert "Set day_first" in local.run("error").findings[0].advice
    assert len(values(local)) == 10


def test_add_writes_down_the_day_order_and_a_later_stray_is_set_aside(project):
    project.write("o.csv", lines(US_DAYS))
    project.cli("add", "shop", "--from", "o.csv")
    assert "day_first: false" in source_of(project) and found(project.run()) == []
    project.write("o.csv", lines(["03/04/2026"] * 499 + ["30/04/2026"], first=100))
    project.run()
    assert values(project, "shop")[10:] == ["2026-03-04"] * 499
    assert records(project) == [{"id": "599", "v": "30/04/2026"}]


def test_add_does_not_guess_the_day_order_from_a_stray(local):
    local.write("o.csv", lines(["03/04/2026"] * 499 + ["30/04/2026"]))
    assert "--set day_first=" in local.cli("add", "shop", "--from", "o.csv", code=1).output


def test_add_writes_no_setting_that_one_of_the_files_contradicts(local):
    local.write("in/a.csv", lines(["04/13/2026", "04/14/2026", "04/03/2026"]))
    local.write("in/b.csv", lines(["13/04/2026", "14/04/2026", "03/04/2026"], first=4))
    local.cli("add", "shop", "--from", "in/*.csv")
    local.run()
    assert values(local, "shop") == ["2026-04-13", "2026-04-14", "2026-04-03"] * 2


@pytest.mark.parametrize("others", [[], ["03/04/2026"], ["03/04/2026"] * 500])
def test_day_first_is_never_overruled(local, others):
    local.write("o.csv", lines([*others, *US_DAYS]))
    define(local, "date", day_first=True)
    assert local.run("error").findings[0].message == (
        f'o.csv cannot be read: "04/13/2026" in the column v (line {len(others) + 2}) has the month first,'
        " and such values contradict day_first: true."
    )


COMMAS = [f"{n},5" for n in range(10)]


def test_decimal_is_never_overruled(local):
    local.write("o.csv", lines([*COMMAS, "1.234"]))
    define(local, "float", decimal=".")
    assert 'contradict decimal: "."' in local.run("error").findings[0].message


def test_a_setting_that_one_column_contradicts_decides_no_other(local):
    local.write("o.csv", "id,v,w\n" + "".join(f'{n},"{v}",1.234\n' for n, v in enumerate(COMMAS)))
    define(local, None, table={"columns": {"id": "integer", "v": "float", "w": "float"}}, decimal=".")
    assert 'contradict decimal: "."' in local.run("error").findings[0].message


def test_numbers_that_all_have_one_reading_are_taken_whatever_the_setting(local):
    local.write("o.csv", lines(COMMAS))
    define(local, "float", decimal=".")
    assert found(local.run()) == [] and values(local) == [n + 0.5 for n in range(10)]


CONVERTING = [
    'f["v"] = f["v"].str.replace(".", "").str.replace(",", ".")',
    'f["v"] = f["v"].str.replace(".", "").str.replace(",", ".").astype(float)',
    'f["v"] = f["v"].str.replace(".", "").str.replace(",", ".").map(Decimal)',
]


@pytest.mark.parametrize("body", CONVERTING)
@pytest.mark.parametrize("setting", [{}, {"decimal": ","}])
def test_cleaning_gets_the_files_own_text_and_its_result_is_not_converted_again(local, body, setting):
    local.write("o.csv", lines(["1.204,50", "1,234", "1.234", "5,00"], ";"))
    define(local, "decimal", table=cleaning(local, body), **setting)
    assert found(local.run()) == []
    assert values(local) == ["1204.5", "1.234", "1234", "5"]


def test_a_number_that_cleaning_computes_is_not_taken_for_the_cell_that_looks_like_it(local):
    local.write("o.csv", lines(["1.234"], ";"))
    body = 'f["v"] = f["v"].str.replace(".", "").map(lambda grams: Decimal(grams) / 1000)'
    define(local, "decimal", table=cleaning(local, body), decimal=",")
    local.run()
    assert values(local) == ["1.234"]


def test_what_cleaning_converts_itself_needs_no_setting(local):
    local.write("o.csv", lines(["1,234", "2,345"], ";"))
    define(local, "decimal", table=cleaning(local, CONVERTING[0]))
    local.run()
    assert values(local) == ["1.234", "2.345"]
    define(local, "decimal", table=cleaning(local, "pass"))
    assert "Set decimal" in local.run("error").findings[0].advice


@pytest.mark.parametrize(
    ("body", "unit", "kind", "setting"),
    [
        ("pass", "", "decimal", {}),
        ('f["v"] = f["v"].str.removesuffix(" €")', " €", "decimal", {}),
        ('f["w"] = f.pop("v").str.removesuffix(" €")', " €", {"type": "decimal", "from": "w"}, {"decimal": ","}),
    ],
)
def test_a_number_that_cleaning_leaves_as_written_is_read_as_in_its_file(local, body, unit, kind, setting):
    local.write("o.csv", lines([f"{number}{unit}" for number in ("1.204,50", "1.234", "1,234", "5,00")], ";"))
    define(local, kind, table=cleaning(local, body), **setting)
    local.run()
    assert values(local) == ["1204.5", "1234", "1.234", "5"]


def test_a_column_that_cleaning_renames_takes_a_value_that_has_one_reading(local):
    local.write("o.csv", "id;v;day\n1;2,5;4.3.2026\n2;3;4.3.2026\n")
    table = cleaning(local, 'f["w"] = f.pop("v")') | {"expects": ["id", "v", "day"]}
    define(local, None, table=table | {"columns": {"id": "integer", "w": "float", "day": "date"}})
    local.run()
    assert [row[1] for row in local.rows("t")] == [2.5, 3]


def test_quarantine_keeps_the_files_text_and_replays_each_record_as_its_file_was_read(project):
    def define_with(note):
        columns = {"id": "integer", "v": "decimal", "day": "date", "note": note}
        define(project, None, "in/*.csv", {"columns": columns})

    project.write("in/a.csv", "id;v;day;note\n1;5,00;13/04/2026;x\n2;6,5;14/04/2026;x\n3;1.234;03/04/2026;\n")
    project.write("in/b.csv", "id;v;day;note\n4;5.00;04/13/2026;x\n5;6.5;04/14/2026;x\n6;1.234;03/04/2026;\n")
    project.write("in/c.csv", "id;v;day;note\n7;5,00;2026-04-13;\n8;1;2026-04-13;x\n")
    define_with({"type": "text", "required": True})
    project.run()
    assert sorted(records(project), key=lambda record: record["id"]) == [
        {"id": "3", "v": "1.234", "day": "03/04/2026"},
        {"id": "6", "v": "1.234", "day": "03/04/2026"},
        {"id": "7", "v": "5,00", "day": "2026-04-13"},
    ]
    for name in "abc":
        (project.root / "in" / f"{name}.csv").unlink()
    define_with("text")
    project.run()
    replayed = [row[:3] for row in project.rows("t") if row[3] is None]
    assert replayed == [(3, "1234", "2026-04-03"), (6, "1.234", "2026-03-04"), (7, "5", "2026-04-13")]


def test_an_entry_whose_text_was_stored_in_the_contracts_spelling_is_replayed_as_that(project):
    def define_with(note):
        columns = {"id": "integer", "v": "decimal", "note": note}
        define(project, None, "in/*.csv", {"columns": columns}, decimal=",")

    project.write("in/a.csv", "id;v;note\n1;5,00;x\n2;1,234;\n")
    define_with({"type": "text", "required": True})
    project.run()
    # As format 1 has it.
    project.query("""UPDATE _quarantine SET record = '{"id":"2","v":"1.234"}', cleaned = '{"id":2,"v":"1.234"}'""")
    project.write("in/b.csv", "id;v;note\n3;1.234;x\n")
    define_with("text")
    project.run()
    assert values(project) == ["5", "1.234", "1234"]


def test_rejecting_a_run_that_an_ambiguous_file_stopped_discards_no_other_file(local):
    define(local, "date", "in/*.csv")
    for number, day in enumerate(["13/04/2026", "03/04/2026", "04/14/2026"], 1):
        local.write(f"in/{number}.csv", lines([day], first=number))
    stopped = local.run("error")
    assert stopped.findings[0].message.startswith("in/2.csv cannot be read")
    for path in (local.root / "in").iterdir():
        path.unlink()
    local.cli("reject", "shop", stopped.run)
    local.run()
    assert local.rows("t") == [(1, "2026-04-13"), (3, "2026-04-14")]


def test_a_failed_cast_quotes_the_value_as_it_was_written(local):
    local.write("o.csv", lines(["1.000", "2,50"], ";"))
    define(local, "integer", decimal=",")
    local.run()
    assert values(local) == [1000] and local.reasons() == ['v "2,50" is not a whole number']


REAL = {
    "o.json": b'[{"id": 1, "v": 1.234, "note": "x"}, {"id": 2, "v": "1.234", "note": "x"}, {"id": 3, "v": 2.345}]',
    "o.xlsx": workbook(S=[["id", "v", "note"], [1, 1.234, "x"], [2, "1.234", "x"], [3, 2.345]]),
    "o.parquet": parquet(pa.table({"id": [1, 3], "v": [1.234, 2.345], "note": ["x", None]})),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_number_is_neither_rewritten_nor_taken_for_thousands_even_on_replay(local, name):
    def define_with(note):
        table = cleaning(local, 'f["seen"] = f["v"]') | {"expects": ["id", "v", {"name": "note", "optional": True}]}
        columns = {"id": "integer", "v": "float", "seen": "text", "note": note}
        define(local, None, f"in/*.{name[2:]}", table | {"columns": columns}, decimal=",")

    (local.root / "in").mkdir()
    (local.root / "in" / name).write_bytes(REAL[name])
    define_with({"type": "text", "required": True})
    local.run()
    assert records(local) == [{"id": "3", "v": "2.345"}]
    assert "expected columns" in local.cli("doctor").output
    define_with("text")
    local.run()
    as_text = [] if name == "o.parquet" else [(2, 1234, "1.234", "x")]
    assert local.rows("t") == [(1, 1.234, "1.234", "x"), *as_text, (3, 2.345, "2.345", None)]


@pytest.mark.parametrize("settings", [{"chunk_rows": 7}, {"chunk_rows": 1000}, {"chunk_rows": 7, "workers": 2}])
@pytest.mark.starts_processes
def test_the_last_lines_decide_the_first_whatever_the_chunks_and_workers(local, monkeypatch, settings):
    monkeypatch.setattr(workers, "WORTH_A_POOL", 1)
    local.configure(**settings)
    days = [date(2026, 4, 1) + timedelta(n) for n in range(20)]
    local.write("o.csv", lines([f"{day:%d/%m/%Y}" for day in days]))
    define(local, "date")
    local.run()
    assert values(local) == [day.isoformat() for day in days]


def test_a_mirror_does_not_skip_a_known_record_that_its_new_file_reads_differently(local):
    local.configure(chunk_rows=2)
    define(local, "date", table={"write": "mirror"})
    local.write("o.csv", lines(["03/04/2026", "13/04/2026", "14/04/2026"]))
    local.run()
    local.write("o.csv", lines(["03/04/2026", "04/13/2026", "04/14/2026"]))
    local.run()
    assert values(local) == ["2026-03-04", "2026-04-13", "2026-04-14"]


def test_a_power_or_a_footnote_mark_is_no_digit(local):
    local.write("o.csv", lines(["1 000", "10²"]))
    define(local, "integer")
    local.run()
    assert values(local) == [1000] and records(local) == [{"id": "2", "v": "10²"}]


def test_a_column_that_cleaning_renames_is_read_by_what_its_values_show(local):
    local.write("datasets/shop/clean.py", "def t(frame):\n    return frame.rename(columns={'Betrag': 'amount'})\n")
    table = {"clean": "clean.t", "expects": ["id", "Betrag"], "columns": {"id": "integer", "amount": "decimal"}}
    local.define({"type": "file", "path": "t.csv"}, t=table)
    local.write("t.csv", "id;Betrag\n1;1.204,50\n2;5,00\n3;1.204\n")
    local.run()
    assert local.rows("t") == [(1, "1204.5"), (2, "5"), (3, "1204")]


def test_a_replayed_record_follows_the_setting_as_it_is_now(local):
    def define(mark, **more):
        columns = {"id": "integer", "v": "decimal", "n": "integer"}
        local.define(
            {"type": "file", "path": "in/*.csv", "decimal": mark}, t={"write": "merge", "columns": columns} | more
        )

    define(".")
    local.write("in/a.csv", "id;v;n\n1;1.204;none\n2;7;1\n")
    local.run()
    (local.root / "in/a.csv").unlink()
    define(",", null_markers=["none"])
    local.run()
    assert local.rows("t")[0] == (1, "1204", None)
