import pytest

VALID = """\
sources:
  db: {type: sql, url: "sqlite:///source.db"}
tables:
  people:
    from: db.people
    key: [id]
    columns:
      id: integer
      name: {type: text, required: true}
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "required: true",
            "requierd: true",
            "line 9: tables.people.columns.name.requierd: there is no such setting. Did you mean required?",
        ),
        ("id: integer", "id: int", "line 8: tables.people.columns.id: this should be 'text', 'integer'"),
        ("key: [id]", "key: [idd]", "line 6: tables.people.key: there is no column idd. Did you mean id?"),
        ("    from: db.people\n", "", "line 4: tables.people: set either from or model"),
        ("from: db.people", "from: bd.people", "line 5: tables.people.from: there is no source bd"),
        (
            "required: true",
            "references: teams.id",
            "line 9: tables.people.columns.name.references: there is no table teams",
        ),
        ("required: true", "references: people.id", "name is text, but people.id is integer"),
        (
            "      id: integer\n",
            "      id: integer\n      id: text\n",
            "line 9: this is not valid YAML: found duplicate key",
        ),
        ("key: [id]", "key: [id", "line 7: this is not valid YAML"),
        (
            "key: [id]",
            "key: [id]\n    freshness: {warn_after: 3}",
            "line 7: tables.people.freshness.warn_after: write a length of time",
        ),
        (
            "key: [id]",
            "key: [id]\n    checks: {null_row: warn}",
            "line 7: tables.people.checks.null_row: there is no such check. Did you mean null_rows?",
        ),
        ("tables:", "views: {v: v.sql}\ntables:", "line 3: views.v: there is no file datasets/shop/v.sql"),
    ],
)
def test_a_wrong_definition_is_named_with_file_and_line(local, old, new, words):
    local.write("datasets/shop/dataset.yml", VALID.replace(old, new))
    output = local.cli("run", code=2).output
    assert words in output and "datasets/shop/dataset.yml, line" in output
    assert words in local.log


def test_a_definition_saved_on_windows_reads_the_same(local):
    local.write("datasets/shop/dataset.yml", "\ufeff" + VALID.replace("\n", "\r\n"))
    local.fill("people", "id, name", [(1, "a")])
    local.run()


def test_a_variable_comes_from_the_environment_or_the_env_file(local, monkeypatch):
    local.write("datasets/shop/dataset.yml", VALID.replace("source.db", "${SHOP_FILE}"))
    local.fill("people", "id, name", [(1, "a")])
    assert "SHOP_FILE is not set" in local.cli("run", code=2).output
    local.write(".env", "SHOP_FILE=source.db")
    local.run()
    monkeypatch.setenv("SHOP_FILE", "other.db")
    assert "other.db does not exist" in local.cli("run", code=1).output


def test_an_unknown_ref_and_a_circle_of_views_are_refused(local):
    local.write("datasets/shop/dataset.yml", VALID + "views: {a: a.sql, b: b.sql}")
    local.write("datasets/shop/a.sql", "SELECT *\nFROM {{ ref('peple') }}")
    local.write("datasets/shop/b.sql", "SELECT * FROM {{ ref('a') }}")
    assert "a.sql, line 2: there is no table peple. Did you mean people?" in local.cli("run", code=2).output
    local.write("datasets/shop/a.sql", "SELECT * FROM {{ ref('b') }}")
    assert "in a circle" in local.cli("run", code=2).output


def test_a_suite_that_belongs_to_no_table_is_refused(local):
    local.write("datasets/shop/dataset.yml", VALID)
    local.suite("peoples", ("column_to_exist", {"column": "id"}))
    assert "would never run" in local.cli("run", code=2).output


@pytest.mark.parametrize("schedule", ["daily", "0 6 * *", "60 6 * * *", "0 6 0 * *", "*/0 * * * *", "0 6 * * funday"])
def test_a_schedule_that_is_not_a_cron_expression_is_refused(local, schedule):
    local.write("datasets/shop/dataset.yml", f'schedule: "{schedule}"\n{VALID}')
    assert "line 1: schedule: " in local.cli("run", code=2).output


def test_a_change_of_schedule_does_not_void_what_is_staged(local):
    local.fill("people", "id, name", [(1, "a")])
    local.write("datasets/shop/dataset.yml", VALID)
    local.stage()
    local.write("datasets/shop/dataset.yml", f'schedule: "*/15 6-18,22 * JAN-jun mon-fri"\n{VALID}')
    local.promote()
    assert local.rows("people") == [(1, "a")]
