"""Has Great Expectations evaluate a suite, and makes sure of what its answers mean."""

import json
import logging
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cache, lru_cache, partial
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline.definition.schema import Table
from pipeline.definition.suites import UNIQUE, Rule, whole_value
from pipeline.errors import Failure, Invalid
from pipeline.rows import row_conditions
from pipeline.rows.plain_passes import RowAnswer
from pipeline.rows.quick_import import quick_import
from pipeline.rows.type_names import is_name_of
from pipeline.rows.verdicts import Verdicts
from pipeline.sources.typed_columns import ARROW_TYPES, one_piece
from pipeline.values import TIMES, ColumnType, Row, as_utc, timestamp_text

# Great Expectations treats these as row by row, yet their answer for one row depends on the others.
_ACROSS_ROWS = (
    UNIQUE,
    "expect_compound_columns_to_be_unique",
    "expect_column_value_z_scores_to_be_less_than",
    "expect_column_values_to_not_be_outliers",
)
# For these a value beside a missing one is an answer, and only two missing values are passed over.
_MATCHING_PAIRS = ("expect_column_pair_values_to_be_equal", "expect_column_pair_values_to_be_in_set")
# Each with the argument that names the types.
_ABOUT_TYPES = {
    "expect_column_type_to_be": "type_",
    "expect_column_values_to_be_of_type": "type_",
    "expect_column_values_to_be_in_type_list": "type_list",
}
_ALL_EQUAL = "expect_multicolumn_values_to_be_equal"
_JSON_SCHEMA = "expect_column_values_to_match_json_schema"
# A value of each type, on which `doctor` tries the row rules.
_SAMPLES: dict[ColumnType, Any] = {
    **dict.fromkeys(("text", "decimal", "json"), "1"),
    **dict.fromkeys(("integer", "float"), 1),
    **dict.fromkeys(("timestamp", "local_timestamp"), datetime(2000, 1, 1, tzinfo=UTC)),
    "boolean": True,
    "date": date(2000, 1, 1),
}
# The most that Great Expectations fetches from a database.
_ROWS_NAMED = 200
_RULES_REMEMBERED = 1024
CORRECT_IT = "Correct the expectation. Nothing is published until it can be evaluated."


class _Crash(Failure):
    """The other rules are still evaluated, so that all such are reported at once."""


@dataclass(frozen=True)
class TableAnswer:
    passed: bool
    observed: Any
    failed: int | None
    # Some of the rows that fail, with their key and the rule's columns.
    rows: list[Row]


@cache
def _gx() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    with warnings.catch_warnings(action="ignore"), quick_import():
        import great_expectations
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    # Otherwise it hashes each frame, for a fingerprint that nobody reads. That takes longer than most rules.
    great_expectations.execution_engine.pandas_execution_engine.HASH_THRESHOLD = 0
    return great_expectations


def _new_context() -> Any:
    context = _gx().get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    return context


@cache
def _frames() -> tuple[Any, Any]:
    context = _new_context()
    asset = context.data_sources.add_pandas("chunks").add_dataframe_asset("chunk")
    return context, asset.add_batch_definition_whole_dataframe("whole")


def warm_up() -> None:
    _frames()


def _class_of(rule: Rule) -> Any:
    try:
        return _gx().expectations.registry.get_expectation_impl(rule.type)
    except _gx().exceptions.ExpectationNotFoundError:
        raise Invalid(f"{rule.place}: Great Expectations has no {rule.type}") from None


def is_row_rule(rule: Rule) -> bool:
    base = _gx().expectations.expectation
    kinds = (base.ColumnMapExpectation, base.ColumnPairMapExpectation, base.MulticolumnMapExpectation)
    return rule.type in _ABOUT_TYPES or (issubclass(_class_of(rule), kinds) and rule.type not in _ACROSS_ROWS)


def _kind(rule: Rule, table: Table) -> ColumnType | None:
    return table.columns[rule.columns[0]].type if rule.columns else None


def _time_text(written: Any, kind: ColumnType, offset: bool = True) -> str:
    """Great Expectations compares a time only with one of the very same kind."""
    if kind == "local_timestamp":
        if (time := datetime.fromisoformat(str(written))).tzinfo:
            raise ValueError("a time has a UTC offset, and the column's times have none")
        return time.isoformat()
    time = as_utc(datetime.fromisoformat(str(written)))
    return (time.date() if kind == "date" else time if offset else time.replace(tzinfo=None)).isoformat()


def _as_stored(written: Any, kind: ColumnType, offsets: bool) -> Any:
    """A time as a database can compare it. One without offsets keeps its times as text."""
    time = (date if kind == "date" else datetime).fromisoformat(_time_text(written, kind))
    return time if offsets else timestamp_text(time) if isinstance(time, datetime) else time.isoformat()


def _as_regex(rule: Rule) -> Rule:
    """Great Expectations leaves LIKE to a database, and the two differ on letter case and backslashes."""
    arguments = dict(rule.arguments)
    escape = re.escape(arguments.pop("escape", None) or "") or "(?!)"

    def regex(pattern: str) -> str:
        parts = re.findall(f"(?s){escape}(.)|(.)", pattern)
        wildcards = {"%": ".*", "_": "."}
        return whole_value("(?s)" + "".join(wildcards.get(bare) or re.escape(kept + bare) for kept, bare in parts))

    if "like_pattern" in arguments:
        arguments["regex"] = regex(str(arguments.pop("like_pattern")))
    else:
        arguments["regex_list"] = [regex(str(pattern)) for pattern in arguments.pop("like_pattern_list")]
    return replace(rule, type=rule.type.replace("like_pattern", "regex"), arguments=arguments)


def _build(rule: Rule, number: int, table: Table, *, offsets: bool = True, **overrides: Any) -> Any:
    arguments = {name: value for name, value in rule.arguments.items() if name != "result_format"} | overrides
    # Both crash on a missing value.
    if "column_A" in arguments and rule.type not in _MATCHING_PAIRS:
        arguments.setdefault("ignore_row_if", "either_value_is_missing")
    if rule.type == "expect_multicolumn_sum_to_equal":
        arguments.setdefault("ignore_row_if", "any_value_is_missing")
    try:
        if (kind := _kind(rule, table)) in TIMES:
            for bound in ("min_value", "max_value"):
                if isinstance(arguments.get(bound), str):
                    arguments[bound] = _time_text(arguments[bound], kind, offsets)
            if arguments.get("value_set"):
                arguments["value_set"] = [_time_text(value, kind, offsets) for value in arguments["value_set"]]
            if "most_common" in rule.type and offsets:  # It compares them with the dates that the driver gives.
                arguments["value_set"] = [_as_stored(value, kind, offsets) for value in arguments.get("value_set", ())]
        if pairs := arguments.get("value_pairs_set"):
            kinds = [table.columns[name].type for name in rule.columns]
            arguments["value_pairs_set"] = [
                [_time_text(value, k) if value and k in TIMES else value for value, k in zip(pair, kinds, strict=True)]
                for pair in pairs
            ]
        with warnings.catch_warnings(action="ignore"):
            built = _class_of(rule)(**arguments | {"catch_exceptions": True}, meta={"number": number})
        if condition := getattr(built, "row_condition", None):
            _fit_condition(condition, rule, table, offsets)
        return built
    except (ValueError, TypeError, _gx().exceptions.GreatExpectationsError) as error:
        raise rule.invalid(f"has wrong arguments: {' '.join(str(error).split())}") from None


def _fit_condition(condition: Any, rule: Rule, table: Table, offsets: bool) -> None:
    if is_row_rule(rule):
        row_conditions.fit_to_columns(condition, table, _time_text)
    else:
        row_conditions.require_fit_for_sql(condition, table)
        row_conditions.fit_to_columns(condition, table, partial(_as_stored, offsets=offsets))


def check_arguments(rules: Sequence[Rule], table: Table) -> None:
    """Each rule about columns is also tried on an invented row, since its arguments may not suit them."""
    sample = pa.table({name: pa.array([_SAMPLES[kind]], ARROW_TYPES[kind]) for name, kind in table.types.items()})
    for rule in rules:
        _build(rule, 0, table)
        try:
            if is_row_rule(rule):
                _check_rule(sample, rule, table)  # Its condition may leave the row out.
                _check_rule(sample, _unconditional(rule), table)
            elif rule.columns:
                columns = {name: _series(one_piece(sample[name]), table.columns[name].type) for name in rule.columns}
                plain = {name: series.astype(object).infer_objects() for name, series in columns.items()}
                _on_frame(_unconditional(rule), table, plain)
        except _Crash as crash:
            raise Invalid(crash.message, "Correct the expectation, or write a SQL test instead.") from None


def _require_type(rule: Rule, table: Table) -> None:
    """Every value has been cast to the contract's type, so such a rule holds for all rows or for none."""
    stated, kind = rule.arguments.get(_ABOUT_TYPES[rule.type]), table.columns[rule.columns[0]].type
    wanted = [str(name) for name in (stated if isinstance(stated, list) else [stated])]
    if stated is not None and not any(is_name_of(kind, name) for name in wanted):
        raise rule.invalid(
            f"wants {rule.columns[0]} to be {' or '.join(wanted)}, but its type is {kind}.",
            "No row could pass. Correct the expectation, or the column's type.",
        )


def _validate(batch: Any, rules: Sequence[Rule], built: list[Any], table: Table, detail: Any) -> list[Any]:
    """One result per rule, in the rules' order. A rule that crashed or was left out raises."""
    with warnings.catch_warnings(action="ignore"):
        answered = batch.validate(_gx().ExpectationSuite("suite", expectations=built), result_format=detail)
        results = {result.expectation_config.meta.get("number"): result for result in answered.results}
        # A suite drops what it takes for a repeat, and one crash can be reported against its neighbours.
        ordered = [
            results[number]
            if number in results and not _exception(results[number])
            else batch.validate(expectation, result_format=detail)
            for number, expectation in enumerate(built)
        ]
    crashes = []
    for rule, result in zip(rules, ordered, strict=True):
        if exception := _exception(result):
            crashes.append(_crash_text(rule, table, exception))
    if crashes:
        raise _Crash("\n".join(crashes), CORRECT_IT)
    return ordered


def _crash_text(rule: Rule, table: Table, exception: str) -> str:
    cause = "" if table.sensitive else f": {exception.splitlines()[0]}"
    return f"{rule.type} on {', '.join(rule.columns) or 'the table'} ({rule.place}) crashed{cause}"


def _exception(result: Any) -> str | None:
    reports = result.exception_info or {}
    for report in [reports] if "raised_exception" in reports else reports.values():
        if report["raised_exception"]:
            return str(report["exception_message"]) or "no reason was given"
    return None


def check_rows(rows: pa.Table, rules: Sequence[Rule], table: Table) -> list[RowAnswer]:
    answers, crashes = [], []
    for rule in rules:
        try:
            answers.append(_check_rule(rows, rule, table))
        except _Crash as crash:
            crashes.append(crash.message)
    if crashes:
        raise Failure("\n".join(crashes), CORRECT_IT)
    return answers


def _check_rule(rows: pa.Table, rule: Rule, table: Table) -> RowAnswer:
    if rule.type in _ABOUT_TYPES:
        _build(rule, 0, table)
        _require_type(rule, table)
        return RowAnswer(len(rows), [])
    if rule.arguments.get("row_condition"):
        offsets = _meeting_condition(rows, rule, table)
        answer = _check_rule(rows.take(pa.array(offsets, pa.int64())), _unconditional(rule), table)
        return RowAnswer(answer.checked, [offsets[offset] for offset in answer.failed])
    if "like_pattern" in rule.type:
        _build(rule, 0, table)
        rule = _as_regex(rule)
    if not _sees_one_value(rule):
        return _evaluate(
            rule, table, {name: (one_piece(rows[name]), table.columns[name].type) for name in rule.columns}
        )

    def ask(values: pa.Array, kind: ColumnType) -> list[int]:
        if rule.type == _JSON_SCHEMA:  # It crashes on text that is no JSON, which then fails.
            parseable = replace(rule, type="expect_column_values_to_be_json_parseable", arguments={"column": name})
            failed = _evaluate(parseable, table, {name: (values, kind)}).failed
            rest = sorted(set(range(len(values))) - set(failed))
            others = _evaluate(rule, table, {name: (values.take(pa.array(rest, pa.int64())), kind)}).failed
            return failed + [rest[offset] for offset in others]
        return _evaluate(rule, table, {name: (values, kind)}).failed

    name = rule.columns[0]
    arguments = json.dumps({key: value for key, value in rule.arguments.items() if key != "column"})
    return RowAnswer(*_verdicts(rule.type, arguments, table.columns[name].type).judge(one_piece(rows[name]), ask))


def _unconditional(rule: Rule) -> Rule:
    arguments = {name: v for name, v in rule.arguments.items() if name not in ("row_condition", "condition_parser")}
    return replace(rule, arguments=arguments)


def _meeting_condition(rows: pa.Table, rule: Rule, table: Table) -> list[int]:
    """Apart from the rule, since pandas compares dates with what a condition says only if they are text."""
    condition = _build(rule, 0, table).row_condition
    engine, is_written = _gx().execution_engine.PandasExecutionEngine(), condition.type == "pass_through"
    query = condition.pass_through_filter if is_written else engine.condition_to_filter_clause(condition)
    as_text = ("date",) if is_written else TIMES
    columns = {
        name: _time_texts(one_piece(rows[name])) if kind in as_text else _series(one_piece(rows[name]), kind)
        for name, kind in table.types.items()
        if name in query
    }
    try:
        return list(pd.DataFrame(columns, range(len(rows))).query(query, engine="python").index)
    except Exception as error:
        raise _Crash(_crash_text(rule, table, f"its row_condition: {error}"), CORRECT_IT) from None


def _time_texts(times: pa.Array) -> Any:
    distinct = times.dictionary_encode()
    texts = pa.array([time.isoformat() for time in distinct.dictionary.to_pylist()], pa.string())
    return _series(texts.take(distinct.indices), "text")


def _sees_one_value(rule: Rule) -> bool:
    """Whether equal values get the same answer."""
    return "column" in rule.arguments


@lru_cache(_RULES_REMEMBERED)
def _verdicts(rule_type: str, arguments: str, kind: ColumnType) -> Verdicts:
    return Verdicts(rule_type, json.loads(arguments), kind)


def _evaluate(rule: Rule, table: Table, given: Mapping[str, tuple[pa.Array, ColumnType]]) -> RowAnswer:
    # A set of times stays text inside Great Expectations, so it would match no time at all.
    as_text = TIMES if rule.arguments.keys() & {"value_set", "value_pairs_set"} else ()
    columns = {name: _time_texts(v) if kind in as_text else _series(v, kind) for name, (v, kind) in given.items()}
    # `mostly` is judged over the whole run, not per chunk.
    overrides: dict[str, Any] = {"mostly": 1} if "mostly" in rule.arguments else {}
    if rule.type in (*_MATCHING_PAIRS, _ALL_EQUAL):
        # Compared with anything, pandas' own missing value gives no answer, and None gives "different".
        columns = {name: series.astype(object).where(series.notna(), None) for name, series in columns.items()}
    return _row_answer(rule, _on_frame(rule, table, columns, **overrides))


def _on_frame(rule: Rule, table: Table, columns: Mapping[str, Any], **overrides: Any) -> Any:
    context, definition = _frames()
    _gx().data_context.data_context.context_factory.set_context(context)
    expectation = _build(rule, 0, table, **overrides)
    batch = definition.get_batch({"dataframe": pd.DataFrame(columns)})
    return _validate(batch, [rule], [expectation], table, "COMPLETE")[0]


def _series(values: pa.Array, kind: ColumnType | None) -> Any:
    series = values.to_pandas(types_mapper=_pandas_type)
    return series.astype("Float64") if kind == "decimal" else series


def _pandas_type(kind: pa.DataType) -> Any:
    nullable = {pa.int64(): pd.Int64Dtype(), pa.float64(): pd.Float64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return (nullable | {pa.string(): pd.StringDtype("pyarrow")}).get(kind)


def _row_answer(rule: Rule, result: Any) -> RowAnswer:
    figures = result.result
    failed = [int(index) for index in figures.get("unexpected_index_list") or []]
    if len(failed) != figures["unexpected_count"]:
        counted = figures["unexpected_count"]
        raise Failure(f"{rule.type} ({rule.file}) counted {counted} failing rows but named {len(failed)}.", CORRECT_IT)
    return RowAnswer(figures["element_count"] - (figures.get("missing_count") or 0), failed)


def check_table(
    connection: dict[str, Any], query: str, suite: Sequence[Rule], table: Table
) -> list[tuple[Rule, TableAnswer]]:
    """The suite's rules about the whole table, with their answers. The store itself runs those that are a query."""
    check_arguments([rule for rule in suite if rule.query], table)
    if not (rules := [rule for rule in suite if not is_row_rule(rule) and not rule.query]):
        return []
    settings = dict(connection)
    offsets = settings.pop("times_have_offsets")
    source = getattr(_new_context().data_sources, f"add_{settings.pop('type')}")("candidate", **settings)
    try:
        batch = (
            source.add_query_asset("candidate", query.replace(":", "\\:"))
            .add_batch_definition_whole_table("whole")
            .get_batch()
        )
        built = [_build(rule, number, table, offsets=offsets) for number, rule in enumerate(rules)]
        results = _validate(batch, rules, built, table, "BASIC")
        named = [_failing_rows(batch, rule, table, result) for rule, result in zip(built, results, strict=True)]
    finally:
        source.get_execution_engine().close()
        source.get_engine().dispose()
    answers = (
        TableAnswer(bool(r.success), r.result.get("observed_value"), r.result.get("unexpected_count"), rows)
        for r, rows in zip(results, named, strict=True)
    )
    return list(zip(rules, answers, strict=True))


def _failing_rows(batch: Any, expectation: Any, table: Table, result: Any) -> list[Row]:
    """Asked for only once a rule has failed, so that one that passes costs no more."""
    if result.success or not result.result.get("unexpected_count"):
        return []
    detail = {
        "result_format": "SUMMARY",
        "partial_unexpected_count": _ROWS_NAMED,
        "unexpected_index_column_names": list(table.key),
    }
    with warnings.catch_warnings(action="ignore"):
        return list(batch.validate(expectation, result_format=detail).result.get("partial_unexpected_index_list") or [])
