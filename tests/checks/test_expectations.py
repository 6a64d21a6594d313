"""Suites, evaluated by Great Expectations itself."""

import random
from datetime import date

import pyarrow as pa
import pytest

from pipeline.definition.schema import Table
from pipeline.definition.suites import Rule
from pipeline.rows import expectations
from pipeline.sources.typed_columns import ARROW_TYPES
from tests.support.harness import counts, found

NOT_NEGATIVE = ("column_values_to_be_between", {"column": "n", "min_value": 0})


@pytest.fixture
def numbers(project):
    project.define(numbers={"columns": {"id": "integer", "n": "integer"}})
    project.fill("numbers", "id, n", [(n, -1 if n <= 2 else n) for n in range(1, 11)])
    return project


def test_a_row_rule_quarantines_exactly_the_failing_rows_in_any_chunk(numbers):
    numbers.configure(chunk_rows=3)
    numbers.suite("numbers", ("column_values_to_not_be_in_set", {"column": "n", "value_set": [4, 10]}))
    numbers.run()
    assert [row[0] for row in numbers.rows("numbers")] == [1, 2, 3, 5, 6, 7, 8, 9]


def test_every_failing_row_is_named_however_many(local):
    local.define(
        settings={"checks": {"quarantine_limit": "off"}}, numbers={"columns": {"id": "integer", "n": "integer"}}
    )
    local.fill("numbers", "id, n", [(n, n - 700) for n in range(1000)])
    local.suite("numbers", NOT_NEGATIVE)
    assert counts(local.run(), "numbers") == {"read": 1000, "inserted": 300, "quarantined": 700}


@pytest.mark.parametrize(("mostly", "outcome"), [(0.8, "promoted"), (0.81, "blocked")])
def test_mostly_is_judged_over_the_run_and_not_per_chunk(numbers, mostly, outcome):
    numbers.configure(chunk_rows=5)
    numbers.suite("numbers", (NOT_NEGATIVE[0], NOT_NEGATIVE[1] | {"mostly": mostly}))
    assert counts(numbers.run(outcome), "numbers") == {"read": 10, "inserted": 10}


@pytest.mark.parametrize(
    ("setting", "outcome"),
    [
        ({"severity": "warning"}, "promoted"),
        ({"meta": {"severity": "hold"}}, "held"),
        ({"meta": {"severity": "block"}}, "blocked"),
    ],
)
def test_a_rule_can_warn_hold_or_block_instead(numbers, setting, outcome):
    numbers.suite("numbers", (*NOT_NEGATIVE, setting))
    (finding,) = numbers.run(outcome).findings
    assert (finding.rows, finding.examples[0].key, finding.examples[0].values) == (2, {"id": 1}, {"n": -1})


def test_a_table_rule_sees_production_with_the_change_applied(numbers):
    numbers.define(
        {"cursor": "id", "lookback": 0}, numbers={"write": "merge", "columns": {"id": "integer", "n": "integer"}}
    )
    numbers.suite(
        "numbers",
        ("column_values_to_be_unique", {"column": "n"}),
        ("column_sum_to_be_between", {"column": "n", "max_value": 60}),
    )
    numbers.sql("DELETE FROM numbers WHERE id = 1")
    numbers.run()
    numbers.sql("INSERT INTO numbers VALUES (11, 3), (12, 20)")
    messages = [finding.message for finding in numbers.run("blocked").findings]
    assert len(messages) == 2 and "(2 rows)" in messages[0] and "found 74" in messages[1]


@pytest.mark.parametrize(
    ("kind", "good", "bad", "rule"),
    [
        ("date", "2000-01-01", "1999-12-31", ("column_values_to_be_between", {"min_value": "2000-01-01T00:00:00"})),
        (
            "timestamp",
            "2000-01-01T00:00:00Z",
            "2000-01-01T00:30:00+01:00",
            ("column_values_to_be_between", {"min_value": "2000-01-01"}),
        ),
        ("decimal", "0.10", "0.09", ("column_values_to_be_between", {"min_value": 0.1})),
        ("boolean", "yes", "no", ("column_values_to_be_in_set", {"value_set": [True]})),
        ("text", "abc", "abcd", ("column_value_lengths_to_be_between", {"max_value": 3})),
    ],
)
def test_rules_fit_each_type_and_pass_nulls(local, kind, good, bad, rule):
    local.define(t={"columns": {"id": "integer", "v": kind}})
    local.fill("t", "id, v", [(1, good), (2, bad), (3, None)])
    local.suite("t", (rule[0], rule[1] | {"column": "v"}))
    local.run()
    assert [row[0] for row in local.rows("t")] == [1, 3]


def test_pair_rules_and_row_conditions(local):
    local.define(t={"columns": {"id": "integer", "a": "integer", "b": "integer"}})
    local.fill("t", "id, a, b", [(1, 2, 1), (2, 1, 2), (3, None, 1), (4, 99, 7), (5, 99, 6)])
    condition = {"row_condition": 'col("b")==7', "condition_parser": "great_expectations"}
    local.suite(
        "t",
        ("column_pair_values_a_to_be_greater_than_b", {"column_A": "a", "column_B": "b"}),
        ("column_values_to_be_between", {"column": "a", "max_value": 10} | condition),
    )
    local.run()
    assert [row[0] for row in local.rows("t")] == [1, 3, 5]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (("column_values_to_be_nice", {"column": "n"}), "has no expect_column_values_to_be_nice"),
        (("column_values_to_be_between", {"column": "m", "min_value": 0}), "has no column m"),
        (("column_values_to_be_between", {"column": "n", "least": 0}), "has wrong arguments"),
        (("column_values_to_be_increasing", {"column": "n"}), "rows have no order"),
    ],
)
@pytest.mark.parametrize("database", ["sqlite"])
def test_a_wrong_expectation_is_a_definition_error(numbers, rule, words):
    numbers.suite("numbers", rule)
    record = numbers.run("error")
    assert found(record) == [("definition", "error")]
    assert words in record.findings[0].message and "expectations/shop/numbers.json" in record.findings[0].message


@pytest.mark.parametrize(("kind", "first"), [("date", "2021-01-01"), ("timestamp", "2021-01-01T01:00:00+01:00")])
def test_sets_and_bounds_of_times_are_compared_as_times(project, kind, first):
    project.define(t={"timezone": "UTC", "columns": {"id": "integer", "v": kind}})
    project.fill("t", "id, v", [(1, first), (2, "2021-01-02"), (3, "2021-01-03"), (4, None)])
    project.suite(
        "t",
        ("column_values_to_not_be_in_set", {"column": "v", "value_set": ["2021-01-01"]}),
        ("column_values_to_be_in_set", {"column": "v", "value_set": ["2021-01-01", "2021-01-02"]}),
        ("column_max_to_be_between", {"column": "v", "max_value": "2021-01-02"}),
        ("column_min_to_be_between", {"column": "v", "min_value": "2021-01-03"}, {"severity": "warning"}),
    )
    assert found(project.run(), "warn") == [("table_expectation", "warn")]
    assert [row[0] for row in project.rows("t")] == [2, 4]


def test_mostly_ignores_rows_that_a_cursor_only_reads_again(numbers):
    numbers.define({"cursor": "id", "lookback": 0}, numbers={"columns": {"id": "integer", "n": "integer"}})
    numbers.suite("numbers", ("column_values_to_be_between", {"column": "n", "max_value": 9, "mostly": 0.9}))
    assert found(numbers.run()) == [("expectation", "warn")]
    assert found(numbers.run("unchanged")) == []


@pytest.mark.parametrize(
    ("kind", "values", "expectation", "arguments"),
    [
        ("integer", [3, -1, 0], "values_to_be_between", {"min_value": 0}),
        ("float", [0.5, -0.0, 0.0, 2.0], "values_to_be_between", {"max_value": 1}),
        ("decimal", ["1.5", "10"], "values_to_be_between", {"max_value": 2}),
        ("boolean", [True, False], "values_to_be_in_set", {"value_set": [True]}),
        ("date", [date(2020, 1, 1), date(1800, 1, 1)], "values_to_be_between", {"min_value": "1900-01-01"}),
        ("date", [date(2020, 1, 1), date(1800, 1, 1)], "values_to_not_be_in_set", {"value_set": ["1800-01-01"]}),
        ("text", ["ab", "AB", "abc"], "values_to_match_regex", {"regex": "^a"}),
        ("text", ["ab", "abc"], "value_lengths_to_equal", {"value": 2}),
        ("text", ["{}", "{"], "values_to_be_json_parseable", {}),
    ],
)
def test_checking_each_value_once_gives_the_answer_of_checking_each_row(
    monkeypatch, kind, values, expectation, arguments
):
    table = Table.model_validate({"from": "db.t", "key": ["v"], "columns": {"v": kind}})
    rows = pa.table({"v": pa.array([*values, None, *reversed(values), None], ARROW_TYPES[kind])})
    rules = [Rule("suite.json", f"expect_column_{expectation}", {"column": "v"} | arguments, "", None)]
    (once,) = expectations.check_rows(rows, rules, table)
    monkeypatch.setattr(expectations, "_sees_one_value", lambda rule: False)
    assert [once] == expectations.check_rows(rows, rules, table)
    assert (once.checked, len(once.failed)) == (2 * len(values), 2)


def test_what_earlier_chunks_have_shown_changes_no_answer(monkeypatch):
    chance, table = random.Random(4), Table.model_validate({"from": "db.t", "columns": {"n": "integer", "t": "text"}})
    rules = [
        Rule("suite.json", f"expect_column_{name}", arguments, "", None)
        for name, arguments in [
            ("values_to_be_between", {"column": "n", "min_value": -40, "max_value": 300, "strict_max": True}),
            ("values_to_not_be_null", {"column": "n"}),
            ("values_to_not_be_null", {"column": "t"}),
            ("values_to_be_null", {"column": "t"}),
            ("value_lengths_to_be_between", {"column": "t", "min_value": 1, "max_value": 3}),
        ]
    ]
    chunks = []
    for reach in (0, 30, 500, 100, 500):
        numbers = [chance.choice([None, chance.randint(-reach, reach)]) if reach else None for _ in range(400)]
        texts = [n if n is None else "é" * (n % 5) for n in numbers]
        chunks.append(pa.table({"n": pa.array(numbers, pa.int64()), "t": pa.array(texts, pa.string())}))
    remembered = [expectations.check_rows(rows, rules, table) for rows in chunks]
    monkeypatch.setattr(expectations, "_sees_one_value", lambda rule: False)
    assert remembered == [expectations.check_rows(rows, rules, table) for rows in chunks]


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("integer", 1, 2),
        ("decimal", "1.5", "2"),
        ("text", "a", "b"),
        ("timestamp", "2025-01-01T00:00Z", "2025-01-02T00:00Z"),
    ],
)
def test_a_value_is_not_equal_to_a_missing_one(local, kind, one, other):
    local.define(t={"columns": {"id": "integer", "a": kind, "b": kind}})
    local.fill("t", "id, a, b", [(1, one, one), (2, one, None), (3, None, one), (4, None, None), (5, one, other)])
    local.suite("t", ("column_pair_values_to_be_equal", {"column_A": "a", "column_B": "b"}))
    local.run()
    assert [row[0] for row in local.rows("t")] == [1, 4]


@pytest.mark.parametrize(
    ("expectation", "arguments", "failed"),
    [
        ("to_be_equal", {"ignore_row_if": "either_value_is_missing"}, []),
        ("to_be_equal", {"ignore_row_if": "neither"}, [1, 2]),
        ("to_be_in_set", {"value_pairs_set": [[1, 1]]}, [1]),
    ],
)
def test_pairs_with_a_missing_value_get_the_verdict_of_great_expectations(expectation, arguments, failed):
    table = Table.model_validate({"from": "db.t", "columns": {"a": "integer", "b": "integer"}})
    arguments = arguments | {"column_A": "a", "column_B": "b"}
    rule = Rule("suite.json", f"expect_column_pair_values_{expectation}", arguments, "", None)
    (answer,) = expectations.check_rows(pa.table({"a": [1, 1, None], "b": [1, None, None]}), [rule], table)
    assert answer.failed == failed


@pytest.mark.parametrize(
    ("kind", "value", "spellings"),
    [
        ("integer", 1, ["int64", "INTEGER", "int", "BIGINT", "Int64Dtype"]),
        ("float", 0.5, ["float64", "REAL", "DOUBLE_PRECISION"]),
        ("decimal", "0.5", ["NUMERIC(10, 2)", "Decimal", "float"]),
        ("text", "a", ["str", "TEXT", "VARCHAR", "object"]),
        ("boolean", "yes", ["bool", "BOOLEAN"]),
        ("date", "2025-01-01", ["DATE"]),
        ("timestamp", "2025-01-01T00:00Z", ["datetime64[ns, UTC]", "TIMESTAMP"]),
    ],
)
def test_a_type_may_go_by_any_of_its_usual_names(local, kind, value, spellings):
    local.define(t={"columns": {"id": "integer", "v": kind}})
    local.fill("t", "id, v", [(1, value), (2, None), (-3, value)])
    local.suite(
        "t",
        *(("column_values_to_be_of_type", {"column": "v", "type_": name}) for name in spellings),
        ("column_values_to_be_between", {"column": "id", "min_value": 0}),
        ("column_values_to_be_in_type_list", {"column": "v", "type_list": ["bytes", spellings[0]]}),
    )
    local.run()
    assert [row[0] for row in local.rows("t")] == [1, 2]


def test_a_type_that_contradicts_the_contract_is_a_definition_error(numbers):
    numbers.suite("numbers", ("column_values_to_be_of_type", {"column": "n", "type_": "TEXT"}))
    for command in ("doctor", "run"):
        assert "wants n to be TEXT, but its type is integer" in " ".join(numbers.cli(command, code=2).output.split())
