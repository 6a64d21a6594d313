"""What a cleaning function makes from a sensitive column is sensitive too, and nothing else that it makes."""

import json

import pytest

from tests.support.harness import Project

SECRET = {"type": "text", "sensitive": True}
PEOPLE = [(n, f"Qz{name}@Example.org", f"Town {n}") for n, name in enumerate(("ann", "bob", "cy"))]
WARN = {"severity": "warning"}
CLEAN = """
    import hashlib, json, uuid
    import pandas as pd

    def people(frame):
        contact = pd.DataFrame(map(json.loads, frame["contact"]), index=frame.index)
        return frame.assign({})
"""


def define(project, made, columns, people=PEOPLE, **tables):
    project.write("datasets/shop/clean.py", CLEAN.format(", ".join(f"{name}={how}" for name, how in made.items())))
    columns = {"id": "integer"} | dict.fromkeys(made, "text") | columns
    expects = ["id", "email", "town", "born", "contact"]
    project.define(people={"expects": expects, "clean": "clean.people", "columns": columns}, **tables)
    rows = [(*row, f"0{row[0] + 3}/04/199{row[0] + 2}", json.dumps({"mail": row[1], "city": row[2]})) for row in people]
    project.fill("people", ", ".join(expects), rows)


def marked(project, table="people"):
    found = project.query(f"SELECT column_name FROM _dictionary WHERE sensitive AND table_name = '{table}'")
    return {name for (name,) in found}


@pytest.mark.parametrize("people", [PEOPLE, PEOPLE[:1]], ids=["several records", "one record"])
@pytest.mark.parametrize(
    ("sensitive", "derived", "harmless"),
    [
        (
            ["email", "born"],
            {
                "copy": "frame['email']",
                "lower": "frame['email'].str.lower()",
                "first": "frame['email'].str.split('@').str[0]",
                "domain": "frame['email'].str.split('@').str[1]",
                "hash": "frame['email'].map(lambda text: hashlib.md5(text.encode()).hexdigest())",
                "year": "pd.to_datetime(frame['born'], dayfirst=True).dt.year",
                "town": "frame['town'].where(frame['id'] != '0', frame['email'])",
            },
            {"loud": "frame['town'].str.upper()", "random": "str(uuid.uuid4())", "same": "'all'"},
        ),
        (["contact"], {"mail": "contact['mail']"}, {"loud": "frame['town'].str.upper()"}),
        (
            ["address"],
            {"address": "contact['mail'].str.lower()", "first": "contact['mail'].str[:4]"},
            {"city": "contact['city']"},
        ),
        (
            ["day"],
            {"day": "pd.to_datetime(frame['born'], dayfirst=True).dt.date", "year": "frame['born'].str[-4:]"},
            {"city": "contact['city']"},
        ),
    ],
    ids=["a field", "a JSON cell", "a part of a JSON cell", "a field in another spelling"],
)
def test_the_mark_follows_a_value_through_cleaning(tmp_path, people, sensitive, derived, harmless):
    project = Project(tmp_path)
    define(project, derived | harmless, dict.fromkeys(sensitive, SECRET), people)
    assert project.run().findings == []
    assert marked(project) == {*sensitive, *derived}


def test_a_cleaned_copy_reaches_no_finding_or_diff_from_the_first_run_on_unless_it_is_declared_safe(project):
    made = {"lower": "frame['email'].str.lower()", "domain": "frame['email'].str.split('@').str[1]"}
    columns = {"email": SECRET, "domain": {"type": "text", "sensitive": False}}
    project.write("datasets/shop/m.sql", "SELECT id, lower AS again FROM {{ ref('people') }} AS p")
    model = {"model": "m.sql", "columns": {"id": "integer", "again": "text"}}
    for table, column in (("people", "lower"), ("m", "again")):
        project.suite(table, ("column_values_to_not_match_regex", {"column": column, "regex": "bob"}, WARN))
    define(project, made, columns, m=model)
    assert len(project.run().findings) == 2
    assert (marked(project), marked(project, "m")) == ({"email", "lower"}, {"again"})
    project.run("unchanged")

    project.sql("UPDATE people SET email = 'qzdi@other.org' WHERE id = 2; DELETE FROM people WHERE id = 0")
    project.run()
    told = project.log + project.cli("diff", "shop", "--from", 1, "--to", 2).output
    assert "other.org" in told and "qz" not in told.lower()
    project.cli("forget", "shop", "people", 0)
    project.cli("rollback", "shop", "--to", 1)
    assert marked(project) == {"email", "lower"}


def test_a_copy_is_hidden_as_soon_as_its_column_is_marked(local):
    made = {"copy": "frame['email'].str.lower()"}
    define(local, made, {"email": "text"})
    local.run()
    local.sql("DELETE FROM people WHERE id = 0")
    local.run()
    define(local, made, {"email": SECRET})
    told = local.cli("diff", "shop", "--from", 1, "--to", 2).output
    assert "id 0" in told and "qz" not in told.lower()


def test_a_copy_loses_its_mark_with_the_column_that_it_is_made_from(local):
    for email, expected in ((SECRET, {"email", "copy"}), ("text", set())):
        define(local, {"copy": "frame['email']"}, {"email": email})
        local.run()
        assert marked(local) == expected


def test_a_column_that_another_table_of_the_same_records_marks_is_followed_too(local):
    contacts = {"from": "db.people", "expects": ["id", "email", "town", "born", "contact"]}
    define(local, {"copy": "frame['email']"}, {}, contacts=contacts | {"columns": {"id": "integer", "email": SECRET}})
    local.run()
    assert marked(local) == {"copy"}


def test_cleaning_that_crashes_on_a_field_which_another_table_marks_does_not_quote_it(local):
    contacts = {"from": "db.people", "expects": ["id", "email", "town", "born", "contact"]}
    contacts["columns"] = {"id": "integer", "email": SECRET}
    define(local, {"number": "frame['email'].map(int)"}, {}, contacts=contacts)
    local.run("error")
    assert "ValueError" in local.log and "Qz" not in local.log


def test_to_reject_or_drop_a_record_by_a_sensitive_value_marks_nothing(local):
    made = {"_reject": "frame['email'].str.contains('bob').map({True: 'it is a test account'})"}
    made["loud"] = "lambda f: f['town'].where(f['_reject'].isna())"
    define(local, {"loud": made["loud"]}, {"email": SECRET})
    body = CLEAN.format(", ".join(f"{name}={how}" for name, how in made.items()))
    local.write("datasets/shop/clean.py", body.rstrip() + "[~frame['email'].str.contains('cy')]")
    local.run()
    assert marked(local) == {"email"} and len(local.rows("people")) == 1
