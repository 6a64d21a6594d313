"""Each of Great Expectations' core expectations gets its own verdict, or is refused before anything runs."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

from pipeline.definition.plain_rules import is_plain
from pipeline.definition.schema import Table
from pipeline.definition.suites import Rule
from pipeline.rows import expectations
from pipeline.rows.plain_passes import plain_pass
from pipeline.sources.typed_columns import ARROW_TYPES

TYPES = {"id": "integer", "a": "integer", "b": "integer", "c": "integer", "t": "text", "j": "text", "d": "date"}
ROWS = [
    (1, 1, 1, 2, "ab", "2020", date(2020, 1, 1)),
    (2, 2, 2, 1, "ab", "2021", date(2020, 1, 2)),
    (3, 2, None, 1, "c_%", None, date(2020, 1, 3)),
    (4, 40, 3, 9, None, "[1]", None),
    (5, None, None, None, "d", "2022", date(2020, 1, 5)),
]
A, T, J = {"column": "a"}, {"column": "t"}, {"column": "j"}
PAIR, BOTH = {"column_A": "a", "column_B": "b"}, {"column_list": ["a", "b"]}
SINCE = {"row_condition": 'col("d") >= date("2020-01-03")', "condition_parser": "great_expectations"}

ON_DAY = {"type": "comparison", "column": {"name": "d"}, "operator": "==", "parameter": "2020-01-02T00:00:00"}
ON_DAYS = ON_DAY | {"operator": "IN", "parameter": ["2020-01-02", "2020-01-03"]}


def between(low, high):
    return [{"min_value": low, "max_value": high}, {"min_value": high + 1}]


# For each, what its arguments share, and then those with which it passes and fails.
CASES = {
    "column_distinct_values_to_be_in_set": (A, {"value_set": [1, 2, 40, 7]}, {"value_set": [1]}),
    "column_distinct_values_to_contain_set": (A, {"value_set": [1]}, {"value_set": [7]}),
    "column_distinct_values_to_equal_set": (A, {"value_set": [1, 2, 40]}, {"value_set": [1]}),
    "column_kl_divergence_to_be_less_than": (
        T | {"partition_object": {"values": ["ab", "c_%", "d"], "weights": [0.2, 0.4, 0.4]}},
        {"threshold": 1},
        {"threshold": 0.01},
    ),
    "column_max_to_be_between": (A, *between(40, 40)),
    "column_mean_to_be_between": (A, *between(11, 12)),
    "column_median_to_be_between": (A, *between(2, 2)),
    "column_min_to_be_between": (A, *between(1, 1)),
    "column_most_common_value_to_be_in_set": (A, {"value_set": [2]}, {"value_set": [1]}),
    "column_pair_values_a_to_be_greater_than_b": (
        PAIR | {"ignore_row_if": "either_value_is_missing"},
        {"or_equal": True},
        {},
    ),
    "column_pair_values_to_be_equal": (PAIR, {"column_B": "a"}, {}),
    "column_pair_values_to_be_in_set": (
        {"column_A": "a", "column_B": "c"},
        {"value_pairs_set": [[1, 2], [2, 1], [40, 9]]},
        {"value_pairs_set": [[1, 2]]},
    ),
    "column_proportion_of_non_null_values_to_be_between": (A, {"min_value": 0.8}, {"min_value": 0.9}),
    "column_proportion_of_unique_values_to_be_between": (A, {"min_value": 0.75}, {"min_value": 0.8}),
    "column_quantile_values_to_be_between": (
        A,
        *({"quantile_ranges": {"quantiles": [0.5], "value_ranges": [span]}} for span in ([2, 2], [3, 9])),
    ),
    "column_stdev_to_be_between": (A, *between(19, 20)),
    "column_sum_to_be_between": (A, *between(45, 45)),
    "column_to_exist": (A, {"column_index": 1}, {"column_index": 2}),
    "column_type_to_be": ({"column": "id"}, {"type_": "int64"}),
    "column_unique_value_count_to_be_between": (A, *between(3, 3)),
    "column_value_lengths_to_be_between": (T, *between(1, 3)),
    "column_value_lengths_to_equal": ({"column": "j", "value": 4}, {"mostly": 0.7}, {}),
    "column_value_z_scores_to_be_less_than": (A | {"double_sided": True}, {"threshold": 2}, {"threshold": 1}),
    "column_values_to_be_between": (A, *between(1, 40)),
    "column_values_to_be_dateutil_parseable": (J, {"mostly": 0.7}, T),
    "column_values_to_be_in_set": (A, {"value_set": [1, 2, 40]}, {"value_set": [2]}),
    "column_values_to_be_in_type_list": ({"column": "id"}, {"type_list": ["int64", "str"]}),
    "column_values_to_be_json_parseable": (J, {}, T),
    "column_values_to_be_null": ({"column": "b"}, {"mostly": 0.4}, {}),
    "column_values_to_be_of_type": ({"column": "id"}, {"type_": "int64"}),
    "column_values_to_be_unique": (A, {"column": "b"}, {}),
    "column_values_to_match_json_schema": (J, {"json_schema": {}}, {"json_schema": {"type": "number"}}),
    "column_values_to_match_like_pattern": (T, {"like_pattern": "_%"}, {"like_pattern": "_!_%", "escape": "!"}),
    "column_values_to_match_like_pattern_list": (T | {"like_pattern_list": ["a_", "c%", "d"]}, {}, {"match_on": "all"}),
    "column_values_to_match_regex": (T, {"regex": "[a-d]"}, {"regex": "b"}),
    "column_values_to_match_regex_list": (T | {"regex_list": ["a", "c|d"]}, {}, {"match_on": "all"}),
    "column_values_to_match_strftime_format": (J | {"strftime_format": "%Y"}, {"mostly": 0.7}, {}),
    "column_values_to_not_be_in_set": (A, {"value_set": [7]}, {"value_set": [2]}),
    "column_values_to_not_be_null": (A, {"column": "id"}, {}),
    "column_values_to_not_be_outliers": (A | {"method": "std"}, {"multiplier": 3}, {"multiplier": 1}),
    "column_values_to_not_match_like_pattern": (T, {"like_pattern": "a"}, {"like_pattern": "a%"}),
    "column_values_to_not_match_like_pattern_list": (
        T,
        {"like_pattern_list": ["."]},
        {"like_pattern_list": ["x", "_"]},
    ),
    "column_values_to_not_match_regex": (T, {"regex": "x"}, {"regex": "b"}),
    "column_values_to_not_match_regex_list": (T, {"regex_list": ["x"]}, {"regex_list": ["x", "b"]}),
    "compound_columns_to_be_unique": ({}, {"column_list": ["a", "id"]}, {"column_list": ["a", "c"]}),
    "multicolumn_sum_to_equal": ({"column_list": ["a", "c"], "sum_total": 3}, {"mostly": 0.7}, {}),
    "multicolumn_values_to_be_equal": (BOTH, {"mostly": 0.5}, {}),
    "select_column_values_to_be_unique_within_record": ({}, {"column_list": ["a", "c"]}, BOTH),
    "table_column_count_to_be_between": ({}, *between(7, 7)),
    "table_column_count_to_equal": ({}, {"value": 7}, {"value": 8}),
    "table_columns_to_match_ordered_list": ({}, {"column_list": list(TYPES)}, {"column_list": sorted(TYPES)}),
    "table_columns_to_match_set": ({}, {"column_set": sorted(TYPES)}, {"column_set": ["a"]}),
    "table_row_count_to_be_between": ({}, *between(5, 5)),
    "table_row_count_to_equal": (SINCE, {"value": 2}, {"value": 5}),
    "unexpected_rows_expectation": (
        {},
        *({"unexpected_rows_query": f"SELECT id FROM {{batch}} WHERE a > {n}"} for n in (40, 1)),
    ),
}
REFUSED = {
    "column_values_to_be_increasing": A,
    "column_values_to_be_decreasing": A,
    "table_row_count_to_equal_other_table": {"other_table_name": "u"},
    "query_results_to_match_comparison": {"base_query": "", "comparison_data_source_name": "", "comparison_query": ""},
}


def full_name(name):
    return name if name.startswith("unexpected") else f"expect_{name}"


def write_suite(project, rules, **more):
    entries = [
        {"type": full_name(name), "description": str(n), "severity": "warning", "kwargs": arguments}
        for n, (name, arguments) in enumerate(rules)
    ]
    lines = ",\n".join(map(json.dumps, entries))
    project.write("expectations/shop/t.json", f'{json.dumps(more | {"name": "t"})[:-1]}, "expectations": [\n{lines}]}}')


def load(project, rules, **more):
    project.define(t={"columns": TYPES})
    project.fill("t", ", ".join(TYPES), [(*row[:-1], row[-1] and str(row[-1])) for row in ROWS])
    write_suite(project, rules, **more)
    if project.database == "sqlite":  # It tries them without the store.
        project.cli("doctor")
    results = {check.subject.rpartition(": ")[2]: check for check in project.run().checks}
    return [results[str(n)] for n in range(len(rules))]


RULES = [(name, shared | own) for name, (shared, *each) in CASES.items() for own in each]


@pytest.fixture(scope="module")
def own_verdicts(tmp_path_factory):
    """From a plain frame or, for what only a database can evaluate, a plain table."""
    frame, file = pd.DataFrame(ROWS, columns=list(TYPES)), tmp_path_factory.mktemp("plain") / "t.db"
    with closing(sqlite3.connect(file)) as connection:
        frame.assign(d=[row[-1] and str(row[-1]) for row in ROWS]).to_sql("t", connection, index=False)
    sources = expectations._new_context().data_sources
    database = sources.add_sqlite("plain", connection_string=f"sqlite:///{file}")
    table = database.add_table_asset("t", "t").add_batch_definition_whole_table("t").get_batch()
    rows = sources.add_pandas("rows").add_dataframe_asset("t").add_batch_definition_whole_dataframe("t")
    verdicts = []
    for name, arguments in RULES:
        needs_sql = "like_pattern" in name or "unexpected" in name or "row_condition" in arguments
        batch = table if needs_sql else rows.get_batch({"dataframe": frame})
        result = batch.validate(
            expectations._gx().expectations.registry.get_expectation_impl(full_name(name))(**arguments)
        )
        assert not expectations._exception(result), name
        verdicts.append((result.success, result.result.get("unexpected_count")))
    database.get_execution_engine().close()
    return verdicts


def test_none_is_left_out():
    registered = expectations._gx().expectations.registry.list_registered_expectation_implementations()
    assert set(registered) == set(map(full_name, CASES | REFUSED))


@pytest.mark.filterwarnings("ignore")
def test_each_agrees_with_great_expectations_own_verdict(project, own_verdicts):
    assert [passed for passed, _ in own_verdicts] == [n == 0 for _, *each in CASES.values() for n in range(len(each))]
    for (name, arguments), (passed, failed), ours in zip(RULES, own_verdicts, load(project, RULES), strict=True):
        is_within = ours.checked - ours.failed >= arguments["mostly"] * ours.checked if "mostly" in arguments else None
        assert (not ours.failed if is_within is None else is_within) == passed, (name, arguments)
        assert failed is None or "distinct" in name or ours.failed == failed, (name, arguments)


def test_conditions_on_times_parameters_and_sets_of_dates_work(project):
    one = A | {"value_set": [1]}
    rules = [
        ("column_values_to_be_in_set", one | SINCE),
        ("column_values_to_be_in_set", one | {"row_condition": ON_DAY}),
        ("column_values_to_be_in_set", one | {"row_condition": ON_DAYS}),
        ("column_values_to_be_in_set", one | {"row_condition": 'd > "2020-01-01"', "condition_parser": "pandas"}),
        ("column_values_to_be_between", {"column": "d", "max_value": {"$PARAMETER": "last"}} | SINCE),
        ("column_values_to_match_json_schema", T | {"json_schema": {}}),
        (
            "column_pair_values_to_be_in_set",
            {"column_A": "id", "column_B": "d", "value_pairs_set": [[1, "2020-01-01"]]},
        ),
        ("table_row_count_to_equal", {"value": 1, "row_condition": ON_DAY}),
        (
            "column_most_common_value_to_be_in_set",
            {"column": "d", "value_set": ["2020-01-02"], "row_condition": ON_DAY},
        ),
    ]
    results = load(project, rules, suite_parameters={"last": "2020-01-04"})
    assert [result.failed for result in results] == [1, 1, 2, 2, 1, 4, 4, 0, 0]


def test_what_could_not_be_evaluated_is_refused_with_its_line(local):
    local.define(t={"columns": TYPES})
    local.fill("t", ", ".join(TYPES), [])
    for name, arguments, words in [
        *((name, arguments, "Write a SQL test") for name, arguments in REFUSED.items()),
        ("column_mean_to_be_between", T | {"min_value": 0}, "and t is text"),
        ("column_distinct_values_to_be_in_set", T | {"value_set": [1]}, "compares t, which is text, with 1"),
        ("column_max_to_be_between", A | {"min_value": {"$PARAMETER": "now()"}}, "needs the parameter now()"),
        ("column_max_to_be_between", {"column": "d", "min_value": 0}, "crashed"),
        ("table_row_count_to_equal", {"value": 2, "row_condition": ON_DAYS}, "no list of times"),
        ("column_type_to_be", A | {"type_": "TEXT"}, "its type is integer"),
        ("column_values_to_match_regex", T | {"regex": "["}, "crashed"),
        ("column_values_to_be_between", T | {"min_value": 0} | SINCE, "crashed"),
        ("column_values_to_be_null", A | SINCE | {"row_condition": 'col("x") > 1'}, "names no column: x"),
        ("column_values_to_be_null", A | {"row_condition": "x > 1", "condition_parser": "pandas"}, "crashed"),
        ("column_values_to_be_unique", A | {"row_condition": "b > 1", "condition_parser": "pandas"}, "in the database"),
    ]:
        write_suite(local, [("table_column_count_to_equal", {"value": 1}), (name, arguments)])
        output = " ".join(local.cli("doctor", code=2).output.split())
        assert "expectations/shop/t.json, line 3" in output and words in output, output


def test_a_plain_rule_passes_without_great_expectations_exactly_what_passes_with_it():
    texts = ["ab", "AB", "ab\n", "Müller", "٣", "a b", ""]
    patterns = ["^[a-z]+$", r"^\w+$", r"\d", "(a)b", r"(?i)^ab\Z", r"^(?!a)\w+$", r"^\S+$"]
    days = [date(1899, 12, 31), date(1900, 1, 1), date(2021, 1, 1)]
    cases = [
        *(("text", texts, "match_regex", {"regex": pattern}) for pattern in patterns),
        ("text", texts, "be_in_set", {"value_set": ["ab", ""]}),
        ("text", texts[:1], "not_be_null", {}),
        ("integer", [0, 1, 2**53 + 1], "be_in_set", {"value_set": [1, 10**15]}),
        ("integer", [-1, 0, 10**15, 10**15 + 1], "be_between", {"min_value": 0, "max_value": 10**15}),
        ("float", [-1e-300, 0.0, 0.1, 0.11], "be_between", {"min_value": 0, "max_value": 0.1}),
        ("decimal", ["0.07", "0.7", "1"], "be_in_set", {"value_set": [0.07, 1]}),
        ("date", days, "be_between", {"min_value": "1900-01-01", "max_value": "2020-12-31"}),
        ("date", days, "be_in_set", {"value_set": ["1900-01-01"]}),
    ]
    for kind, values, name, arguments in cases:
        table = Table.model_validate({"from": "db.t", "write": "mirror", "columns": {"v": kind}})
        rule = Rule("t.json", f"expect_column_values_to_{name}", {"column": "v"} | arguments, "", None)
        assert is_plain(rule, table)
        for value in (*values, None):
            rows = pa.table({"v": pa.array([value], ARROW_TYPES[kind])})
            (verdict,) = expectations.check_rows(rows, [rule], table)
            assert plain_pass(rule, rows["v"], kind) == (None if verdict.failed else verdict), (rule, value)
