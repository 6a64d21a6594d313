"""The checks that nobody wrote: what they stop, what they let pass, and what teaches them."""

import csv
import gzip
import io
import json
from datetime import date, timedelta
from random import Random

import pytest

from pipeline import store
from pipeline.store.stored_profiles import NORMS_KEPT, StoredProfiles
from tests.support.harness import found, real_data

JOBS = {"columns": {"id": "integer", "title": "text", "salary": "integer"}}
TITLES = ["Analyst", "Baker", "Clerk", "Diver", "Editor", "Farmer", "Guide", "Hatter", "Inventor", "Judge"]
SALARIES = [86_000, 101_000, 110_000, 66_000, 80_000, 61_000, 40_000, 10_000, 135_000, 72_000]
TOWNS = ["Leeds", "York", "Hull", "Bath"]
SALES = {"write": "merge", "columns": {"id": "integer", "day": "date", "town": "text", "total": "decimal"}}
# For what the measures and the settings decide, once the store has given its samples.
one_store = pytest.mark.parametrize("database", ["sqlite"])


def jobs(project, factor=1, titles=TITLES):
    project.fill("jobs", "id, title, salary", [(n, titles[n], SALARIES[n] * factor) for n in range(10)])


@pytest.fixture
def paid(project):
    project.define(jobs=JOBS)
    jobs(project)
    project.run()
    return project


def drop(project, day, change=lambda row: row, rows=120, name=None):
    random, text = Random(day), io.StringIO()
    made = [
        {
            "id": day * 1000 + n,
            "day": date(2026, 1, 1) + timedelta(day),
            "town": random.choice(TOWNS),
            "total": round(random.uniform(5, 90), 2),
        }
        for n in range(rows)
    ]
    writer = csv.DictWriter(text, list(made[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(filter(None, map(change, made)))
    project.write(name or f"inbox/{day:03}.csv", text.getvalue())


def in_cents(row):
    return row | {"total": round(row["total"] * 100)}


def define_sales(project, **settings):
    project.define({"type": "file", "path": "inbox/*.csv"}, sales=SALES | settings)


@pytest.fixture
def sales(project):
    define_sales(project)
    for day in range(1, 6):
        drop(project, day)
    assert found(project.run()) == []
    return project


def profiles(project):
    return json.dumps(project.query("SELECT figures, norm FROM _profiles"))


def test_ten_of_ten_salaries_times_a_hundred_are_held_on_the_second_run(paid):
    jobs(paid, 100)
    (finding,) = paid.run("held").findings
    assert (finding.check, finding.column, finding.rows) == ("rewritten_values", "salary", 10)
    assert finding.message == (
        "salary is 100 times what it was in all 10 rows, such as 86,000 to 8,600,000. Has its unit changed?"
    )
    assert "`checks: {rewritten_values: warn}`" in finding.advice and "tables.jobs.columns.salary" in finding.advice
    assert "86,000" not in finding.summary
    bars = {bar.label: (bar.before, bar.after) for bar in finding.distribution.bars}
    assert bars["10,000 to 100,000"] == (0.7, 0) and bars["1,000,000 to 10,000,000"] == (0, 0.7)


@one_store
def test_a_pay_rise_for_all_passes_in_silence(paid):
    paid.sql("UPDATE jobs SET salary = salary + salary / 25")
    assert found(paid.run()) == []


@pytest.mark.parametrize(
    ("titles", "words"),
    [(TITLES[1:] + TITLES[:1], "another row's value"), ([f"Ex{title.lower()}y" for title in TITLES], "is rewritten")],
)
@one_store
def test_names_that_slip_or_are_replaced_are_held_without_any_history(paid, titles, words):
    jobs(paid, titles=titles)
    (finding,) = paid.run("held").findings
    assert finding.column == "title" and words in finding.message


@pytest.mark.parametrize(
    ("change", "check", "words"),
    [
        (in_cents, "unusual_values", "total is about 100 times what is usual"),
        (lambda row: row | {"town": ""}, "null_rate", "town is empty in 100.0% of the new rows"),
        (lambda row: row | {"day": "1926-01-07"}, "unusual_values", "far earlier"),
        (lambda row: row["town"] != "York" and row, "missing_group", '"York"'),
        (lambda row: row["id"] % 1000 < 12 and row, "volume", "The pull brought 12 rows, where 120 are usual."),
    ],
)
def test_a_damaged_file_gives_one_finding(sales, change, check, words):
    drop(sales, 6, change)
    (finding,) = sales.run("held").findings
    assert finding.check == check and words in finding.message


def test_a_file_that_comes_again_under_new_keys_is_held(sales):
    drop(sales, 4, lambda row: row | {"id": row["id"] + 2000}, name="inbox/006.csv")
    assert found(sales.run("held")) == [("repeated_rows", "hold")]


def test_rows_that_come_twice_under_new_keys_are_held_in_a_file_far_larger_than_the_sample(project):
    define_sales(project)
    for day in (1, 2, 3):
        drop(project, day * 10, lambda row: row | {"total": Random(row["id"]).randrange(10**7) / 100}, rows=1500)
        if day < 3:
            assert found(project.run()) == []
    file = project.root / "inbox/030.csv"
    file.write_text(file.read_text() + "".join(f"9{line}" for line in file.read_text().splitlines(True)[1:451]))
    (finding,) = project.run("held").findings
    assert finding.check == "repeated_rows" and finding.message.startswith("About ")


def test_good_files_do_not_hide_a_bad_one_and_rejecting_discards_only_that(sales):
    for day in range(6, 12):
        drop(sales, day, in_cents if day == 8 else dict)
    (finding,) = sales.run("held").findings
    assert finding.message.startswith("In inbox/008.csv: total")
    (sales.root / "inbox/008.csv").unlink()
    assert sales.json("reject", "shop")["discarded"] == ["the saved copy of inbox/008.csv"]
    assert found(sales.run()) == [] and len(sales.rows("sales")) == 10 * 120


def test_an_approval_teaches_that_change_and_excuses_no_other(sales):
    drop(sales, 6, in_cents)
    sales.run("held")
    sales.cli("approve", "shop")
    drop(sales, 7, in_cents)
    assert found(sales.run()) == []
    drop(sales, 8, lambda row: in_cents(in_cents(row)))
    sales.run("held")


@one_store
def test_a_rejection_teaches_nothing(sales):
    for day in (6, 7):
        drop(sales, day, in_cents)
        sales.run("held")
        (sales.root / f"inbox/00{day}.csv").unlink()
        sales.cli("reject", "shop")


def test_a_rollback_takes_back_what_an_approval_taught(sales):
    drop(sales, 6, in_cents)
    sales.run("held")
    sales.cli("approve", "shop")
    sales.cli("rollback", "shop", "--to", 1)
    assert set(found(sales.run("held"))) == {("unusual_values", "hold"), ("after_rollback", "hold")}


def test_a_table_without_a_profile_learns_from_its_published_rows(sales):
    sales.query("DELETE FROM _profiles")
    drop(sales, 6, in_cents)
    assert found(sales.run("held")) == [("unusual_values", "hold")]


@pytest.mark.parametrize(
    ("of_table", "of_column", "outcome", "expected"),
    [
        ({}, {"unusual_values": "warn"}, "promoted", ["warn"]),
        ({}, {"learned": "off"}, "promoted", []),
        ({"learned": "off"}, {}, "promoted", []),
        ({"learned": "off"}, {"unusual_values": "block"}, "blocked", ["block"]),
    ],
)
@one_store
def test_a_column_or_a_kind_of_check_can_be_set(sales, of_table, of_column, outcome, expected):
    define_sales(sales, checks=of_table, columns=SALES["columns"] | {"total": {"type": "decimal", "checks": of_column}})
    drop(sales, 6, in_cents)
    assert [finding.severity for finding in sales.run(outcome).findings] == expected


def test_what_follows_from_an_edit_of_the_cleaning_is_not_held_and_the_next_fault_is(paid):
    paid.write("datasets/shop/tidy.py", "def cents(rows):\n    return rows.assign(salary=rows.salary + '00')\n")
    paid.define(jobs=JOBS | {"clean": "tidy.cents", "expects": list(JOBS["columns"])})
    assert found(paid.run()) == []
    jobs(paid, 1000)
    paid.run("held")


@pytest.mark.parametrize(
    "edit",
    [
        {"null_markers": ["NA"]},
        {"timezone": "Europe/Berlin"},
        {"columns": JOBS["columns"] | {"salary": {"type": "integer", "required": True}}},
        {"columns": JOBS["columns"] | {"salary": {"type": "integer", "sensitive": True}}},
    ],
)
@one_store
def test_an_edit_that_cannot_change_a_number_does_not_excuse_one(paid, edit):
    paid.define(jobs=JOBS | edit)
    jobs(paid, 100)
    assert [finding.column for finding in paid.run("held").findings] == ["salary"]


@one_store
def test_a_new_null_marker_explains_an_empty_column(paid):
    paid.define(jobs=JOBS | {"null_markers": TITLES})
    assert found(paid.run()) == []


@one_store
def test_a_comment_in_the_cleaning_excuses_nothing(paid):
    paid.write("datasets/shop/tidy.py", "def jobs(rows):\n    return rows\n")
    paid.define(jobs=JOBS | {"write": "merge", "clean": "tidy.jobs", "expects": list(JOBS["columns"])})
    jobs(paid, titles=["Actor", *TITLES[1:]])
    paid.run()
    paid.write("datasets/shop/tidy.py", "def jobs(rows):\n    # Nothing to do.\n    return rows\n")
    jobs(paid, 100)
    paid.run("held")


def test_an_edit_does_not_excuse_what_was_held_before_it(sales):
    drop(sales, 6, in_cents)
    sales.run("held")
    sales.write("datasets/shop/tidy.py", "def sales(rows):\n    return rows.assign(town=rows.town.str.upper())\n")
    define_sales(sales, clean="tidy.sales", expects=list(SALES["columns"]))
    assert [f.column for f in sales.run("held").findings if f.severity == "hold"] == ["total"]


@one_store
def test_a_short_file_in_cents_is_told_as_both(sales):
    drop(sales, 6, in_cents, rows=15)
    assert {finding.check for finding in sales.run("held").findings} == {"volume", "unusual_values"}


@one_store
def test_of_two_swapped_columns_the_stricter_setting_decides(project):
    columns = {"id": "integer", "title": {"type": "text", "checks": {"learned": "off"}}}
    project.define(jobs={"columns": columns | {"code": {"type": "text", "checks": {"learned": "block"}}}})
    project.fill("jobs", "id, title, code", [(n, TITLES[n], f"J-{n}00") for n in range(10)])
    project.run()
    project.fill("jobs", "id, code, title", [(n, TITLES[n], f"J-{n}00") for n in range(10)])
    (finding,) = project.run("blocked").findings
    assert finding.message.startswith("code and title each look like the other")


def test_a_picture_is_hidden_once_its_column_is_marked_sensitive(project):
    project.define(jobs=JOBS)
    jobs(project, titles=["Leeds", "York"] * 5)
    project.run()
    jobs(project, titles=["LEEDS", "YORK"] * 5)
    assert project.run("held").findings[0].distribution.bars[0].label == "Leeds"
    project.define(jobs={"columns": JOBS["columns"] | {"title": {"type": "text", "sensitive": True}}})
    shown = project.cli("show", "shop", 2, "--json").output.lower()
    assert "upper case" in shown and "leeds" not in shown


@one_store
def test_an_edit_that_changed_nothing_excuses_nothing_later(paid):
    paid.define({"timeout": "45s"}, jobs=JOBS)
    paid.run("unchanged")
    jobs(paid, 100)
    paid.run("held")


@one_store
def test_a_column_that_moves_on_with_every_file_is_not_held(project):
    define_sales(project, columns=SALES["columns"] | {"day": "text"})
    for week in range(1, 9):
        drop(project, week, lambda row, week=week: row | {"day": f"{week + 7}/{row['id'] % 7 + 6}/26"})
        assert found(project.run()) == []


def test_forget_takes_a_records_number_out_of_a_finding_and_the_profiles(paid):
    paid.define(jobs=JOBS | {"write": "merge"})
    paid.run(None)
    jobs(paid, 100)
    paid.run("held")
    paid.cli("approve", "shop")
    assert "8,600,000" in paid.log and "13500000" in profiles(paid)
    for key in (0, 8):
        paid.cli("forget", "shop", "jobs", key)
    assert "8,600,000" not in paid.log + paid.cli("show", "shop", 3).output and "13500000" not in profiles(paid)


@one_store
def test_an_edit_of_one_column_excuses_no_other(paid):
    paid.define(jobs={"columns": JOBS["columns"] | {"title": {"type": "text", "null_markers": TITLES}}})
    jobs(paid, 100)
    assert [finding.column for finding in paid.run("held").findings] == ["salary"]


@one_store
def test_a_backfill_is_judged_on_its_values_and_not_on_its_dates_or_size(sales):
    drop(sales, 7, lambda row: row | {"day": "1999-05-01"}, rows=15, name="old.csv")
    assert sales.json("run", "shop", "--source", f"db={sales.root}/old.csv")[0]["findings"] == []
    drop(sales, 8, in_cents, name="old.csv")
    sales.cli("run", "shop", "--source", f"db={sales.root}/old.csv", code=4)


@pytest.fixture
def stock(project):
    project.define(stock={"columns": {"id": "integer", "shop": "text", "units": "integer"}})
    project.fill("stock", "id, shop, units", [(n, f"Shop {chr(65 + n % 20)}", 100 + n) for n in range(500)])
    project.run()
    return project


@pytest.mark.parametrize(
    ("forward", "back"),
    [
        ("UPDATE stock SET units = units + 3 WHERE id < 40", "UPDATE stock SET units = units - 3 WHERE id < 40"),
        (
            "INSERT INTO stock SELECT id + 500, shop, units + 1 FROM stock WHERE id < 30",
            "DELETE FROM stock WHERE id > 499",
        ),
    ],
)
def test_an_old_export_that_is_sent_again_is_held(stock, forward, back):
    stock.sql(forward)
    stock.run()
    stock.sql(back)
    (finding,) = stock.run("held").findings
    assert finding.check == "reverted_rows" and "before version 2" in finding.message


def test_a_column_that_is_sorted_by_itself_is_held_in_a_table_larger_than_the_sample(stock):
    stock.sql("UPDATE stock SET shop = 'Shop ' || char(65 + id / 25)")
    (finding,) = stock.run("held").findings
    assert finding.message.startswith("shop has another row's value in about")


def test_a_table_that_loses_nine_percent_a_run_is_held(stock):
    stock.sql("DELETE FROM stock WHERE id < 45")
    assert found(stock.run()) == []
    stock.sql("DELETE FROM stock WHERE id < 86")
    assert found(stock.run("held")) == [("erosion", "hold")]


def test_a_group_that_is_too_small_for_the_deletion_limit_is_missed_all_the_same(stock):
    stock.sql("DELETE FROM stock WHERE shop = 'Shop C'")
    (finding,) = stock.run("held").findings
    assert finding.message.startswith('shop would lose all 25 rows that have one value: "Shop C".')


def test_no_sensitive_value_reaches_a_finding_or_a_profile_even_from_another_column(project):
    secret = {"type": "text", "sensitive": True}
    columns = {"id": "integer", "town": "text", "illness": secret, "pay": {"type": "integer", "sensitive": True}}
    project.define(t={"columns": columns})
    rows = [(n, TOWNS[n % 4], f"Secretitis {'ABC'[n % 3]}", 47_113 + n % 5) for n in range(60)]
    project.fill("t", "id, town, illness, pay", rows)
    project.run()
    project.sql("UPDATE t SET town = illness, illness = town, pay = pay * 100")
    record = project.run("held")
    assert [finding.column for finding in record.findings] == ["town", "pay"]
    told = record.model_dump_json() + project.log + profiles(project)
    assert not [value for value in ("Secretitis", "4711", "47,1", "4,711") if value in told]


def test_a_column_that_becomes_sensitive_leaves_no_label_behind(sales):
    assert "York" in profiles(sales)
    define_sales(sales, columns=SALES["columns"] | {"town": {"type": "text", "sensitive": True}})
    sales.run()
    assert "York" not in profiles(sales)


def test_forget_takes_a_records_values_out_of_the_profiles(project):
    project.define(t={"write": "merge", "columns": {"id": "integer", "name": "text"}})
    project.fill("t", "id, name", [(1, "Zebediah"), (2, "Zebediah"), (3, "Ann"), (4, "Ann")])
    project.run()
    assert "Zebediah" in profiles(project)
    for key in (1, 2):
        project.cli("forget", "shop", "t", key)
    assert "Zebediah" not in profiles(project) and "Ann" in profiles(project)


def test_profiles_give_a_columns_history_and_are_bounded(paid):
    for _ in range(NORMS_KEPT + 2):
        paid.sql("UPDATE jobs SET salary = salary + 1000")
        paid.run()
    with store.reading(paid.workspace, "shop") as db:
        history = StoredProfiles(db).column_history("jobs", "salary")
    assert [figures.median for figures in history.values()] == list(range(80_000, 103_000, 1000))
    assert paid.value("SELECT count(norm) FROM _profiles") == NORMS_KEPT
    paid.define(settings={"retain": {"versions": 3}}, jobs=JOBS)
    paid.sql("UPDATE jobs SET salary = salary + 1000")
    paid.run()
    assert paid.value("SELECT count(*) FROM _profiles") == 3


def test_a_month_of_real_police_reports_passes_day_by_day(local):
    with gzip.open(real_data("sfpd/portal-2018-12.csv.gz"), "rt", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    for day in range(1, 31):
        text = io.StringIO()
        csv.writer(text).writerows([header, *(row for row in rows if row[1] == f"2018/12/{day:02}")])
        local.write(f"inbox/{day:02}.csv", text.getvalue())
        if day == 1:
            local.cli("add", "shop", "--from", local.root / "inbox/*.csv", "--key", "Row ID")
        assert found(local.run(), "warn", "hold") == []
