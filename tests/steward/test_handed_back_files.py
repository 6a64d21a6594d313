import csv
from datetime import date

import openpyxl
import pytest

from pipeline import api
from pipeline.steward.spreadsheet_cells import is_respelt
from tests.steward.test_corrections import LENIENT, correct

COLUMNS = {
    "id": "integer",
    "zip": "text",
    "email": {"type": "text", "sensitive": True},
    "day": {"type": "date", "required": True},
    "total": {"type": "decimal", "required": True},
    "paid": "boolean",
}
ORDERS = [
    (1, "01234", "a@x.example", "2025-03-04", "1.5", "true"),
    (2, "00501", "b@x.example", "2025-03-04", None, "true"),
    (3, "=Zürich", "c@x.example", None, "1234.567", "false"),
    (4, "3-4", "d@x.example", "2025-01-31", "free", None),
    (None, "10115", "e@x.example", "2025-01-31", "2", None),
]
CORRECTED = [
    (1, "01234", "a@x.example", "2025-03-04", "1.5", True),
    (2, "00501", "b@x.example", "2025-03-04", "12.5", True),
    (3, "=Zürich", "c@x.example", "2025-02-03", "1234.567", False),
    (5, "10115", "e@x.example", "2025-01-31", "2", None),
]


def downloaded(project):
    """By id."""
    project.define(settings=LENIENT, orders={"columns": COLUMNS})
    project.fill("orders", ", ".join(COLUMNS), ORDERS)
    project.run()
    project.cli("quarantine", "shop", "-o", path := project.root / "to_fix.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {line["id"]: line for line in csv.DictReader(file)}


def saved(project, lines, separator=",", encoding="utf-8"):
    with (path := project.root / "edited.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), delimiter=separator)
        writer.writeheader()
        writer.writerows(lines)
    return path


def from_american_excel(project, lines):
    lines["2"] |= {"day": "3/4/2025", "total": "12.5", "paid": "TRUE"}
    lines["3"] |= {"day": "2/3/2025", "paid": "FALSE"}
    lines["4"] |= {"day": "1/31/2025"}
    lines[""] |= {"id": "5", "day": "1/31/2025"}
    return saved(project, list(lines.values()), encoding="cp1252")


def from_german_excel(project, lines):
    lines["2"] |= {"zip": "501", "day": "04.03.2025", "total": "12,5", "paid": "WAHR"}
    lines["3"] |= {"day": "03.02.2025", "total": "1234,567", "paid": "FALSCH"}
    lines[""] |= {"id": "5"}
    return saved(project, list(lines.values())[::-1], ";", "utf-8-sig")


def as_workbook(project, lines):
    lines["2"] |= {"day": date(2025, 3, 4), "total": 12.5, "paid": True}
    lines["3"] |= {"day": date(2025, 2, 3), "total": 1234.567}
    lines[""] |= {"id": 5}
    book = openpyxl.Workbook()
    for row in (list(lines["2"]), *(list(line.values()) for line in lines.values())):
        book.active.append(row)
    book.save(path := project.root / "edited.xlsx")
    return path


@pytest.mark.parametrize("save", [from_american_excel, from_german_excel, as_workbook])
def test_only_what_was_typed_counts_however_the_spreadsheet_saves_it(local, save):
    api.correct_from_file("shop", save(local, downloaded(local)), workspace=local.root)
    assert local.rows("orders") == CORRECTED
    assert local.value("SELECT count(*) FROM _corrections") == 3
    assert local.reasons() == ['total "free" is not a number']


def test_a_wrong_line_is_named_and_changes_nothing(project):
    lines = downloaded(project)
    good, before = lines["2"] | {"total": "1"}, project.contents()
    for wrong, said in [
        ({"total": "twelve"}, 'total "twelve" is not a number'),
        ({"total": "1", "id": "99"}, "Its id is not that of the row"),
        ({"total": "1", "id": "99", "_entry": ""}, "orders has no row with id 99"),
        ({"total": "1", "_entry": "f" * 32}, "Quarantine has no such row"),
        ({"day": "03/04/2025"}, "day can be read in two ways"),
        ({"total": "1.23457E+17"}, "total has been rounded"),
        (lines["2"] | {"total": "2"}, "The same row has other values in edited.csv, line 2"),
    ]:
        path = saved(project, [good, lines["4"] | wrong])
        assert f"edited.csv, line 3: {said}" in correct(project, "--file", path, code=2)
    path = saved(project, [good, lines[""] | {"id": "1"}])
    assert "edited.csv, line 3: The row would be set aside: another row has" in correct(project, "--file", path, code=3)
    assert project.contents() == before

    # The same file may come again with more edits, but not for a row that the source has changed meanwhile.
    correct(project, "--file", saved(project, [good, lines["3"], lines["4"]]))
    project.sql("UPDATE orders SET total = 9 WHERE id = 3")
    project.run()
    path = saved(project, [good, lines["3"] | {"day": "2025-02-03"}])
    assert "line 3: That row has changed" in correct(project, "--file", path, code=2)
    assert "orders: 1 added" in correct(
        project, "--file", saved(project, [good, lines["3"], lines["4"] | {"total": "0", "zip": "'7"}])
    )

    own = [{"id": "1", "zip": "", "total": "7"}, {"id": "2", "zip": "00502", "total": ""}]
    correct(project, "orders", "--file", saved(project, own))
    assert [(row[1], row[4]) for row in project.rows("orders")] == [("01234", "7"), ("00502", "1"), ("7", "0")]


@pytest.mark.parametrize(
    ("before", "respelt", "edited"),
    [
        ("3.14159265358979", "3.141592654", "3.14"),
        ("123456789012345", "1.23457E+14", "123456789012346"),
        ("2025-01-31T10:20:30", "1/31/25 10:20", "1/31/25 10:21"),
        ("Łódź", "?ód?", "Lodz"),
        ("true", "TRUE", "FALSE"),
        ("12e4567890", "12e4567890", "12"),
    ],
)
def test_a_spreadsheets_own_spelling_is_no_edit(before, respelt, edited):
    assert is_respelt(before, respelt) and not is_respelt(before, edited)
