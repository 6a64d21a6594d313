"""Rules that stand on a column are expectations of the table's suite."""

import pytest

from pipeline.rows import prepare
from tests.support.harness import found

# Each column's settings, the values that pass, one that does not, and the rule in words.
COLUMNS = {
    "status": ({"type": "text", "one_of": ["new", "paid"]}, ["new", "paid"], "New", "one of new, paid"),
    "size": ({"type": "integer", "one_of": [1, 2**40]}, [1, 2**40], 2**40 + 1, "one of 1, 1099511627776"),
    "rate": ({"type": "decimal", "one_of": [0.07, 1]}, ["0.070", "1"], "0.7", "one of 0.07, 1"),
    "day": ({"type": "date", "one_of": ["2026-01-01"]}, ["2026-01-01"] * 2, "2026-01-02", "one of 2026-01-01"),
    "yes": ({"type": "boolean", "one_of": [True]}, ["true", "1"], "no", "one of true"),
    "total": ({"type": "decimal", "min": 0.1, "max": 20}, ["0.10", "20"], "0.09", "from 0.1 to 20"),
    "born": ({"type": "date", "min": "1900-01-01"}, ["1900-01-01", "2999-01-01"], "1899-12-31", "at least 1900-01-01"),
    "at": (
        {"type": "timestamp", "timezone": "Europe/Berlin", "max": "2026-01-31"},
        ["2026-01-31T23:59:59", "2026-01-31T22:30:00Z"],
        "2026-01-31T23:00:00Z",
        "at most 2026-01-31",
    ),
    "wall": (
        {"type": "local_timestamp", "min": "2026-01-01T08:00"},
        ["2026-01-01T08:00", "2026-01-02T00:00"],
        "2026-01-01T07:59",
        "at least 2026-01-01T08:00",
    ),
    "code": ({"type": "text", "pattern": "(?i)de|fr"}, ["DE", "fr"], "den", "of the form (?i)de|fr"),
    "name": ({"type": "text", "pattern": r"\w+"}, ["Müller", "李"], "a b", r"of the form \w+"),
}


def fill(project, *, with_bad):
    project.define(
        settings={"checks": {"learned": "off"}},
        t={
            "columns": {"id": {"type": "integer", "unique": True}}
            | {name: settings for name, (settings, *_) in COLUMNS.items()}
        },
    )
    rows = [[good[n] for _, good, *_ in COLUMNS.values()] for n in (0, 1)] + [[None] * len(COLUMNS)]
    rows += [[bad if name == own else None for name, (_, _, bad, _) in COLUMNS.items()] for own in COLUMNS if with_bad]
    project.fill("t", f"id, {', '.join(COLUMNS)}", [(n, *row) for n, row in enumerate(rows)])


def test_each_sets_aside_what_breaks_it_in_plain_words_and_passes_missing_values(project):
    fill(project, with_bad=True)
    record = project.run()
    assert [row[0] for row in project.rows("t")] == [0, 1, 2]
    assert sorted((f.check, f.message) for f in record.findings) == sorted(
        ("expectation", f'{name} breaks the rule "{words}" (1 row)') for name, (*_, words) in COLUMNS.items()
    )


def test_what_passes_without_great_expectations_passes_with_it(local, monkeypatch):
    fill(local, with_bad=False)
    spared = local.process("stage", python=("-X", "importtime"))
    assert spared.returncode == 0 and "great_expectations" not in spared.stderr
    monkeypatch.setattr(prepare, "plain_pass", lambda *arguments: None)
    record = local.run()
    assert found(record) == []
    assert [check.model_dump() for check in record.checks] == local.json("show", "shop", 1)["checks"]


def test_unique_looks_at_published_rows_too_and_names_both(project):
    columns = {"id": "integer", "code": {"type": "text", "unique": True}}
    project.define({"cursor": "id", "lookback": 0}, t={"write": "merge", "columns": columns})
    project.fill("t", "id, code", [(1, "a"), (2, None), (3, None)])
    assert found(project.run()) == []
    project.fill("t", "id, code", [(4, "a")])
    (finding,) = project.run("blocked").findings
    assert finding.message == 'code breaks the rule "unique" (2 rows)'
    assert [row.key for row in finding.examples] == [{"id": 1}, {"id": 4}]


@pytest.mark.parametrize(("severity", "outcome"), [("warn", "promoted"), ("hold", "held"), ("block", "blocked")])
def test_they_take_a_severity_and_stand_beside_a_suite(local, severity, outcome):
    local.define(
        t={"columns": {"id": "integer", "n": {"type": "integer", "min": 0, "unique": True, "severity": severity}}}
    )
    local.suite("t", ("column_values_to_be_between", {"column": "id", "max_value": 2}))
    local.fill("t", "id, n", [(1, -1), (2, -1), (3, 5)])
    assert sorted(found(local.run(outcome))) == sorted(
        [("expectation", "quarantine"), ("expectation", severity), ("table_expectation", severity)]
    )


def test_a_model_may_have_them(local):
    model = {"model": "m.sql", "columns": {"id": {"type": "integer", "min": 0}}}
    local.define(t={"columns": {"id": "integer"}}, m=model)
    local.write("datasets/shop/m.sql", "SELECT id - 2 AS id FROM {{ ref('t') }}")
    local.fill("t", "id", [(1,), (2,)])
    (finding,) = local.run("blocked").findings
    assert finding.message.startswith('id breaks the rule "at least 0"') and finding.examples[0].key == {"id": -1}


@pytest.mark.parametrize(
    ("kind", "rule", "words"),
    [
        ("text", "one_of: [01, a]", "one_of: 1 is not text. Put it in quotes"),
        ("text", "one_of: [a, null]", "one_of: a missing value always passes"),
        ("text", "min: 0", "min: this is for a column of integer"),
        ("text", "pattern: '[a-'", "pattern: unterminated character set"),
        ("text", "severity: warn", "severity: this needs one of"),
        ("integer", "max: lots", "max: lots is not a number"),
        ("integer, min: 5", "max: 4", "max: this is less than min"),
        ("date", "min: 2026", "min: 2026 is not a date"),
        (
            "local_timestamp",
            "min: 2026-01-01T00:00:00+01:00",
            "min: 2026-01-01T00:00:00+01:00 is not a local_timestamp",
        ),
    ],
)
def test_a_mistake_gets_its_line(local, kind, rule, words):
    head = "sources: {db: {type: sql, url: 'sqlite:///source.db'}}\ntables:\n  t:\n    from: db.t\n    columns:\n"
    local.write("datasets/shop/dataset.yml", f"{head}      v: {{type: {kind},\n        {rule}}}\n")
    assert f"dataset.yml, line 7: tables.t.columns.v.{words}" in local.run("error").findings[0].message
