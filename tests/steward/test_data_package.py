"""A whole dataset as a folder, read back by Frictionless."""

import socket
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.support.exports import TYPED, define_shops


@pytest.fixture
def package(monkeypatch):
    """Exports, and gives the notes and the package once Frictionless has found it valid."""
    import frictionless

    def export(project):
        notes = project.json("export", "shop", "-o", project.root / "site")["notes"]
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", lambda *address: pytest.fail("Frictionless wants the network"))
            found = frictionless.Package(project.root / "site" / "datapackage.json")
            assert found.validate().flatten(["type", "message"]) == []
        return notes, found

    return export


def rows(package, name):
    return [tuple(row.to_list()) for row in package.get_resource(name).read_rows()]


def test_each_type_reads_back_as_it_is(project, package):
    project.define(t={"columns": TYPED})
    row = (1, ' a;"b",\r\nZoë\n', 2**63 - 1, 1e-7, "-0.1", "no", "2025-01-02", "2025-01-02T03:04:05.5+01:00")
    project.fill("t", ", ".join(TYPED), [(*row, "2025-03-30T02:30", "[-1]"), (2, *[None] * 9)])
    project.run()
    notes, found = package(project)
    times = date(2025, 1, 2), datetime(2025, 1, 2, 2, 4, 5, 500000, UTC), datetime.fromisoformat("2025-03-30T02:30")
    assert rows(found, "t") == [(*row[:3], Decimal("1e-7"), Decimal("-0.1"), False, *times, "[-1]"), (2, *[None] * 9)]
    assert notes == []


def test_it_has_the_keys_that_hold_and_the_descriptions(local, package):
    define_shops(local)
    notes, found = package(local)
    assert (found.title, found.licenses) == ("Shops", [{"name": "CC0-1.0"}])
    stores, staff, orders = map(found.get_resource, ("stores", "staff", "orders"))
    assert stores.schema.get_field("manager").description == "Who runs it." and stores.description.startswith("All.")
    assert [key["reference"]["resource"] for key in (*stores.schema.foreign_keys, *staff.schema.foreign_keys)] == [
        "staff",
        "stores",
        "",
    ]
    assert orders.schema.primary_key == ["store", "number"]
    assert notes == ["lines has no foreign key on store, number, as some rows match none of orders."]
    local.sql("DELETE FROM lines WHERE number IS NULL")
    local.run()
    assert package(local)[1].get_resource("lines").schema.foreign_keys[0]["fields"] == ["store", "number"]


def test_what_csv_cannot_say_plainly_is_told_and_can_be_undone(local, package):
    secret = {"type": "text", "sensitive": True}
    local.define(
        texts={"key": "=k", "keep_empty": True, "columns": {"=k": "text", "v": "text"}},
        people={"key": "email", "columns": {"email": secret, "town": "text"}},
    )
    local.fill("texts", '"=k", v', [("'=1", "NULL"), ("-5", ""), ("=1", None)])
    local.fill("people", "email, town", [("a@secret.example", None), ("b@secret.example", "Ulm")])
    local.run()
    notes, found = package(local)
    assert rows(found, "texts") == [("''=1", "NULL"), ("-5", ""), ("'=1", None)]
    assert "apostrophe" in found.get_resource("texts").schema.get_field("'=k").description
    assert rows(found, "people") == [(1, None), (2, "Ulm")]
    assert notes == [
        "In =k of texts.csv, text that a spreadsheet would run as a formula has an apostrophe in front.",
        "texts.csv has empty text, so there a missing value is written _NULL_.",
        "people.csv has rows without any value, so its rows are numbered in _row.",
    ]
    assert not any(b"secret" in path.read_bytes() for path in local.root.glob("site/*"))
    local.write("site/notes.txt", "Mine.")
    assert "has notes.txt" in local.cli("export", "shop", "-o", local.root / "site", code=2).output
