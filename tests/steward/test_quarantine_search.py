"""Finding rows in quarantine, and handing them to a spreadsheet."""

import csv

import pytest

from pipeline.steward.writers import guarded_among, write_rows

COLUMNS = {
    "id": "integer",
    "customer_id": {"type": "integer", "required": True},
    "town": "text",
    "total": "decimal",
    "email": {"type": "text", "sensitive": True},
}
ROWS = [
    (1, 1, "York", 1, "a@example.org"),
    (None, 2, "Hull", 9.5, "b@example.org"),
    (7, None, "Zürich", 100, "secret@example.org"),
    (17, None, "007", 20, "c@example.org"),
    (70, 5, "=1+1", "lots", "d@example.org"),
]


def test_quarantine_is_searched_and_sorted_by_what_it_shows(project):
    project.define(orders={"columns": COLUMNS})
    project.fill("orders", ", ".join(COLUMNS), ROWS)
    project.run()

    def ids(*options):
        found = project.json("quarantine", "shop", *options)
        return [row["key"]["id"] for row in found["rows"]]

    assert ids("--reason", "id is missing") == [None]
    assert ids("--reason", "customer_id is missing") == ids("--reason", "CUSTOMER_ID") == [7, 17]
    assert ids("--reason", "id is missing", "--search", "rich") == ids("--reason", "omer_id") == []
    assert ids("--key", 7) == ids("--search", "ZÜR") == [7]
    assert ids("--search", "lots") == ids("--reason", 'total "lots"') == [70]
    assert ids("--sort", "total") == [None, 17, 7, 70]
    assert ids("--sort", "id", "--descending") == [70, 17, 7, None]
    assert ids("--sort", "id", "-n", 2, "--page", 2) == [70, None]
    assert "Did you mean total?" in project.cli("quarantine", "shop", "--sort", "totl", code=2).output

    assert ids("--search", "secret") == [] and ids("--search", "secret", "--reveal") == [7]
    assert ids("--sort", "email") == ids() != ids("--sort", "email", "--reveal")
    project.define(orders={"columns": COLUMNS | {"total": {"type": "decimal", "sensitive": True}}})
    assert ids("--reason", "lots") == ids("--search", "lots") == []
    project.define(orders={"columns": COLUMNS | {"id": {"type": "integer", "sensitive": True}}})
    refusals = {project.cli("quarantine", "shop", "--key", guess, code=2).output for guess in (7, 8)}
    assert len(refusals) == 1 and ids("--key", 7, "--reveal") == [7]

    project.define(orders={"columns": COLUMNS})
    project.cli("quarantine", "shop", "-o", project.root / "bad.csv")
    rows = csv.DictReader(project.read("bad.csv").splitlines())
    assert [(row["id"], row["town"], row["total"], row["email"]) for row in rows][1:] == [
        ("7", "Zürich", "100", "***"),
        ("17", "'007", "20", "***"),
        ("70", "'=1+1", "lots", "***"),
    ]
    assert rows.fieldnames[0] == "\N{BYTE ORDER MARK}_table"


@pytest.mark.parametrize(
    ("texts", "guard"),
    [
        (["=1+1", "@x", "-x", "007", "1e5", "1.10", "3-4", "MAR1", "2024-01-02", "4111111111111111", "true"], "'"),
        (["'=1+1", "''007", "12:30", "5%", "+44 20 7946 0000"], "'"),
        (["7", "-12.5", "0", "'t Hooft", "'7", "Zürich", "12 High St", "a,b", 'two\n"lines"', "May"], ""),
    ],
)
def test_text_that_a_spreadsheet_would_change_is_guarded_and_can_be_restored(tmp_path, texts, guard):
    write_rows(tmp_path / "x.csv", {"text": "text"}, [[text] for text in texts], for_spreadsheet=True)
    with (tmp_path / "x.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    assert cells == [guard + text for text in texts]
    assert guarded_among(texts) == set(texts if guard else ())


def test_a_long_whole_number_keeps_its_digits_in_a_spreadsheet(tmp_path):
    write_rows(tmp_path / "x.csv", {"id": "integer"}, [[-7], [2**60]], for_spreadsheet=True)
    assert (tmp_path / "x.csv").read_text(encoding="utf-8-sig").split() == ["id", "-7", f"'{2**60}"]
