"""One chunk's way from records to rows. It needs neither the workspace nor the database."""

import threading
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.definition.code import Code
from pipeline.definition.dataset import Dataset
from pipeline.definition.literals import as_authored
from pipeline.definition.schema import OWN_KEY, Table
from pipeline.definition.sensitivity import sensitive_fields
from pipeline.definition.suites import UNIQUE, Rule
from pipeline.errors import Failure
from pipeline.records import Cause
from pipeline.rows.cast import arrow_field, cast_respelt
from pipeline.rows.clean import REJECT, Cleaned, clean
from pipeline.rows.content_keys import with_content_keys
from pipeline.rows.corrected_chunk import Causes, Correcting, Group, Sent, as_published, in_groups
from pipeline.rows.locale import Cells, Respelt, respell
from pipeline.rows.plain_passes import RowAnswer, plain_pass
from pipeline.rows.spelling import setting_for
from pipeline.sources.pull import UNREADABLE
from pipeline.sources.record_digests import Digests, record_digests
from pipeline.store.correcting.corrected_rows import IS_DISMISSED
from pipeline.store.correcting.corrections import Correction, SentCells
from pipeline.store.selections import broken_mark
from pipeline.values import AS_PUBLISHED, LOCALE, NOTES

# A row's position is its record's number times this, plus which of the record's rows it is.
ROWS_PER_RECORD = 2**20
# Great Expectations keeps its context in a global, and a Dask worker has several threads.
_ONE_THREAD = threading.Lock()


@dataclass(frozen=True)
class Job:
    table: Table
    rules: tuple[Rule, ...]
    code: Code
    decimal_digits: int
    wants_digests: bool = False
    # Neither the table nor another of the same records has a sensitive column.
    may_quote: bool = False
    corrections: tuple[Group, ...] = ()

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        name: str,
        decimal_digits: int,
        corrections: Sequence[Correction] = (),
        *,
        wants_digests: bool = False,
    ) -> "Job":
        table, may_quote = dataset.tables[name], not sensitive_fields(dataset.tables, name)
        groups = in_groups(corrections, table, decimal_digits)
        return cls(table, dataset.suites.get(name, ()), dataset.code, decimal_digits, wants_digests, may_quote, groups)

    @property
    def runs_python(self) -> bool:
        """Otherwise Arrow does the work, and lets other threads run meanwhile."""
        return bool(self.table.clean or self.rules)


@dataclass
class Prepared:
    # The contract's columns, then `_position` and, where some row needs them, `_causes` and `_broken`.
    rows: pa.Table
    filtered: int
    # The numbers of the records that have no value at all.
    null_records: list[int]
    # How many values each row rule checked, by its place in the suite.
    checked: dict[int, int]
    # For each row, that of its record.
    digests: Digests | None


def prepare(job: Job, records: pa.Table, numbers: NDArray[np.int64]) -> Prepared:
    """`numbers` are the records' own."""
    table = _table_for(job, records)
    keeping_empty = {origin for name, origin in table.inputs.items() if table.column_as_cast(name).empty_is_value}
    blank, digests = blank_records(records, keeping_empty), record_digests(records) if job.wants_digests else None
    kept = np.flatnonzero(~blank)
    records = records.filter(~blank) if blank.any() else records
    cleaned, rows, causes = _cleaned_and_cast(job, table, records)
    correcting = None
    if job.corrections:
        correcting = Correcting(job.corrections, Sent(rows, cleaned.columns, causes, table), causes, table)
        rows = correcting.rows
    answers = apply_rules(rows, job)
    broken: dict[int, str] = defaultdict(str)
    for number, answer in answers.items():
        mark, cause = broken_mark(number), job.rules[number].cause if job.rules[number].quarantines else None
        for row in correcting.waive(job.rules[number].cause, answer.failed) if correcting else answer.failed:
            broken[row] += mark
            if cause:
                causes[row].append(cause)

    # Origins are sorted, so a row's distance from the first of its record numbers it within the record.
    parts = np.arange(len(rows)) - np.searchsorted(cleaned.origins, cleaned.origins)
    if len(parts) and parts.max() >= ROWS_PER_RECORD:
        raise Failure(f"{table.clean} made more than {ROWS_PER_RECORD:,} rows of one record.")
    positions = numbers[kept[cleaned.origins]] * ROWS_PER_RECORD + parts
    rows = rows.append_column("_position", pa.array(positions))
    lines = _lines(causes, len(rows))
    if table.is_keyless:
        rows = (
            _with_keys_as_sent(rows, table, lines, correcting) if correcting else with_content_keys(rows, table, lines)
        )
    digests = None if digests is None else digests[kept[cleaned.origins]]
    if correcting:
        rows = correcting.with_marks(rows)
        # No later pull may skip a dismissed record, which would then count as unchanged.
        digests = None if digests is None else digests * ~rows[IS_DISMISSED].to_numpy()
    for name, texts in (("_causes", lines), ("_broken", _by_row(broken, len(rows)))):
        if texts.null_count < len(rows):
            rows = rows.append_column(name, texts)
    return Prepared(
        rows=rows,
        filtered=len(kept) - int((parts == 0).sum()),
        null_records=numbers[blank].tolist(),
        digests=digests,
        checked={number: answer.checked for number, answer in answers.items()},
    )


def _table_for(job: Job, records: pa.Table) -> Table:
    return as_published(job.table) if AS_PUBLISHED in records.column_names else job.table


def _cleaned_and_cast(job: Job, table: Table, records: pa.Table) -> tuple[Cleaned, pa.Table, Causes]:
    present = set(records.column_names)
    expected = {
        column.name: records[column.name] if column.name in present else pa.nulls(len(records), pa.string())
        for column in table.source_columns
    }
    cleaned = clean(pa.table(expected), table, job.code, may_quote=job.may_quote)

    causes: dict[int, list[Cause]] = defaultdict(list)
    if REJECT in cleaned.columns:
        reasons = cleaned.columns[REJECT].cast(pa.string())
        rejected = pc.indices_nonzero(pc.not_equal(reasons, ""))
        given = reasons.take(rejected).dictionary_encode()
        problems = [text.replace("\0", "") for text in given.dictionary.to_pylist()]
        found = [Cause(check="cleaning", problem=p if job.may_quote else as_authored(p, job.code)) for p in problems]
        for row, number in zip(rejected.to_pylist(), given.indices.to_pylist(), strict=True):
            causes[row].append(found[number])
    if UNREADABLE in records.column_names:
        unread = records[UNREADABLE].combine_chunks().take(cleaned.origins)
        for row in _where(unread.is_valid()):
            causes[row] = [Cause(check="unreadable", problem=unread[row].as_py().partition("\n")[0])]
    rows = cast_rows(cleaned.columns, table, job.decimal_digits, causes, _respelt(cleaned, records, table))
    return cleaned, rows, causes


def as_sent(job: Job, records: pa.Table) -> list[tuple[int, SentCells]]:
    """The rows of these records as corrections see them, each with the offset of its record."""
    table = _table_for(job, records)
    cleaned, rows, causes = _cleaned_and_cast(job, table, records)
    sent = Sent(rows, cleaned.columns, causes, table)
    texts = pa.table({name: sent.texts(name) for name in table.inputs})
    return list(zip(cleaned.origins.tolist(), texts.to_pylist(), strict=True))


def _with_keys_as_sent(rows: pa.Table, table: Table, lines: pa.Array, correcting: Correcting) -> pa.Table:
    """A correction leaves a row its key."""
    sent = correcting.sent
    lines = pc.if_else(correcting.is_marked, _lines(sent.causes, len(rows)), lines)
    keys = with_content_keys(sent.rows, table, lines)[OWN_KEY]
    return rows.set_column(rows.column_names.index(OWN_KEY), rows.field(OWN_KEY), keys)


def _lines(causes: Mapping[int, list[Cause]], rows: int) -> pa.Array:
    return _by_row({row: "".join(map(_line, own)) for row, own in causes.items()}, rows)


@lru_cache(256)
def _line(cause: Cause) -> str:
    return cause.line


def _by_row(texts: Mapping[int, str], rows: int) -> pa.Array:
    lookup = np.zeros(rows, np.int32)
    lookup[list(texts)] = np.arange(len(texts)) + 1
    return pa.array([None, *texts.values()], pa.string()).take(lookup)


def _respelt(cleaned: Cleaned, records: pa.Table, table: Table) -> dict[str, Respelt]:
    """The file's locale applies to the file's own spellings, and not to what cleaning has converted."""
    if LOCALE not in records.column_names:
        return {}
    records = records.take(cleaned.origins) if table.clean else records
    cells, respelt = Cells(records), {}
    for name, origin in table.inputs.items():
        values, column, as_read = cleaned.columns[name], table.column_as_cast(name), None
        if setting_for(column) and (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            values = values.cast(pa.string())
            if table.clean:
                as_read = pc.and_(cells.left_as_read(values, origin), cleaned.were_text.get(name, True))
            respelt[name] = respell(values, origin, column, records, as_read)
    return respelt


def blank_records(records: pa.Table, keeping_empty: Container[str]) -> NDArray[np.bool_]:
    """Those without any value. In the columns that keep it, empty text is one."""
    blank = np.ones(len(records), dtype=bool)
    for name, column in zip(records.column_names, records.columns, strict=True):
        if blank.any() and name not in NOTES:
            may_be_empty = column.type == pa.string() and name not in keeping_empty
            empty = pc.equal(pc.utf8_trim_whitespace(column), "") if may_be_empty else column.is_null()
            blank &= pc.fill_null(empty, True).to_numpy()
    return blank


def _where(condition: pa.Array) -> list[int]:
    rows: list[int] = pc.indices_nonzero(condition).to_pylist()
    return rows


def cast_rows(
    columns: dict[str, pa.Array],
    table: Table,
    decimal_digits: int,
    causes: dict[int, list[Cause]],
    respelt: Mapping[str, Respelt] = {},
) -> pa.Table:
    """Adds to `causes` what cannot be cast and what is required but missing."""
    # A rejected record leaves columns empty, and saying so for each would bury the real reason.
    rejected = set(causes)
    indexed, required = table.indexed, set(table.required)
    arrays, absent = [], pa.nulls(len(next(iter(columns.values()))), pa.string())
    for name, column in table.columns.items():
        written = columns.get(name, absent)
        result = cast_respelt(
            written,
            respelt.get(name, Respelt(written)),
            table.column_as_cast(name),
            decimal_digits=decimal_digits,
            indexed=name in indexed,
        )
        for row, (problem, value) in result.failures.items():
            shown = None if column.sensitive else value[:200].replace("\0", "\\0")
            causes[row].append(Cause(check="cast", column=name, problem=problem, value=shown))
        if name in required and result.values.null_count:
            missing = Cause(check="required", column=name, problem="is missing")
            for row in _where(result.values.is_null()):
                if row not in result.failures and row not in rejected:
                    causes[row].append(missing)
        arrays.append(result.values)
    return pa.table(arrays, pa.schema([arrow_field(name, column.type) for name, column in table.columns.items()]))


def apply_rules(rows: pa.Table, job: Job) -> dict[int, RowAnswer]:
    """The answers of the suite's row rules, by their place in it."""
    answers, rules = {}, {number: rule for number, rule in enumerate(job.rules) if len(rows) and rule.type != UNIQUE}
    for number, rule in list(rules.items()):
        column = rule.arguments.get("column", "")
        if rule.is_plain and (answer := plain_pass(rule, rows[column], job.table.columns[column].type)):
            answers[number] = answer
            del rules[number]
    if rules:
        from pipeline.rows.expectations import check_rows, is_row_rule

        with _ONE_THREAD:
            rules = {number: rule for number, rule in rules.items() if is_row_rule(rule)}
            answers |= zip(rules, check_rows(rows, list(rules.values()), job.table), strict=True)
    return dict(sorted(answers.items()))
