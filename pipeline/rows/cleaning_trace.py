"""Finds what a cleaning function makes from sensitive values: it changes those, and sees which columns follow."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import pyarrow as pa

from pipeline.definition.code import Code
from pipeline.definition.schema import Table
from pipeline.errors import Failure
from pipeline.rows.clean import REJECT, clean
from pipeline.rows.prepare import blank_records
from pipeline.sources.typed_columns import texts_of

Texts = list[str | None]
Exchange = Callable[[Texts], Texts]
# By column and record, the values of that record's rows.
Outcome = dict[str, dict[int, set[str | None]]]

# A shorter text may stand in a field by chance.
_SHORTEST_SOUGHT = 3
_VALUES_TRIED = 20
# Digits only fall, so that a date stays a date.
_NEIGHBOURS = str.maketrans(string.ascii_letters + "23456789", string.ascii_letters[1:] + "a" + "12345678")
_JSON_SYNTAX = re.compile(r'("[^"]*"\s*:|\\u....|\\.|\b(?:true|false|null)\b)')


def derived_columns(
    records: pa.Table, table: Table, code: Code, sensitive: Collection[str], columns: Collection[str]
) -> list[str]:
    """Those of `columns` that follow. `sensitive` names fields of the records, and of the function's result."""
    records = records.filter(~blank_records(records, ()))
    fields: dict[str, Texts] = {
        name: texts_of(records[name]).to_pylist() if name in records.column_names else [None] * len(records)
        for name in (column.name for column in table.source_columns)
    }
    try:
        before = _cleaned(fields, table, code)
    except Failure:
        return []  # The run itself reports that.

    def following(tried: Iterable[str], others: Exchange) -> list[str]:
        altered = {name: others(texts) if name in sensitive else texts for name, texts in fields.items()}
        for column, origin in table.inputs.items():
            if origin in sensitive and origin not in fields:
                made = [next(iter(before[column].get(record, ())), None) for record in range(len(records))]
                altered |= _with_others_inside(altered, made, others)
        try:
            changed = _changed(tried, before, _cleaned(altered, table, code))
            # A column that differs from call to call says nothing.
            unsteady = _changed(changed, before, _cleaned(fields, table, code)) if changed else []
        except Failure:
            return []
        return [column for column in changed if column not in unsteady]

    found = following(columns, _swapped)
    # No swap can change what all records share, such as the domain of their addresses.
    if constant := [column for column in columns if column not in found and _is_constant(before[column])]:
        found += following(constant, _respelt_all)
    return found


def _is_constant(by_record: Mapping[int, set[str | None]]) -> bool:
    return len({value for values in by_record.values() for value in values if value}) == 1


def _cleaned(fields: Mapping[str, Texts], table: Table, code: Code) -> Outcome:
    records = pa.table({name: pa.array(texts, pa.string()) for name, texts in fields.items()})
    cleaned = clean(records, table, code, may_quote=False)
    outcome: Outcome = defaultdict(dict)
    for name, values in cleaned.columns.items():
        for record, value in zip(cleaned.origins.tolist(), values.to_pylist(), strict=True):
            outcome[name].setdefault(record, set()).add(None if value is None else str(value))
    return outcome


def _changed(columns: Iterable[str], before: Outcome, after: Outcome) -> list[str]:
    """To drop a record, or to leave a rejected one unfilled, is to filter by a value and not to pass it on."""
    rejected = {record for side in (before, after) for record, reasons in side[REJECT].items() if any(reasons)}
    return [
        column
        for column in columns
        if any(
            values != (others := after[column].get(record, values))
            and (record not in rejected or (any(values) and any(others)))
            for record, values in before[column].items()
        )
    ]


def _swapped(texts: Texts) -> Texts:
    """Another value for each. That of another record is one that the function can take."""
    distinct = list(dict.fromkeys(filter(None, texts)))
    if len(distinct) < 2:
        return _respelt_all(texts)
    swaps = dict(zip(distinct, [*distinct[1:], distinct[0]], strict=True))
    return [text and swaps[text] for text in texts]


def _respelt_all(texts: Texts) -> Texts:
    return [text and _respelt(text) for text in texts]


def _respelt(text: str) -> str:
    return "".join(part if n % 2 else part.translate(_NEIGHBOURS) for n, part in enumerate(_JSON_SYNTAX.split(text)))


def _with_others_inside(fields: Mapping[str, Texts], made: Texts, others: Exchange) -> dict[str, Texts]:
    """The fields that a sensitive column is taken out of, with just that part changed: the rest may be harmless."""
    tried = [record for record, value in enumerate(made) if value][:_VALUES_TRIED]
    changed = {}
    for name, cells in fields.items():
        if sum(bool(_spelling_in(cells[record], made[record])) for record in tried) > len(tried) / 2:
            parts = list(map(_spelling_in, cells, made))
            changed[name] = [
                cell.replace(part, other) if cell and part and other else cell
                for cell, part, other in zip(cells, parts, others(parts), strict=True)
            ]
    return changed


def _spelling_in(cell: str | None, value: str | None) -> str | None:
    """The one place where a cell has the value, in any case. Or the whole cell, if it has it in another arrangement."""
    if not cell or not value or len(value) < _SHORTEST_SOUGHT:
        return None
    if cell.lower().count(value.lower()) == 1:
        start = cell.lower().index(value.lower())
        return cell[start : start + len(value)]
    return cell if _characters(cell) == _characters(value) else None


def _characters(text: str) -> Sequence[str]:
    return sorted(filter(str.isalnum, text.lower()))
