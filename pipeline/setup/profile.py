"""What a table's data is like, from reading it until each column has a type that loses nothing."""

import copy
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.rows.evidence import Locales, gather, guess
from pipeline.rows.locale import respell
from pipeline.rows.prepare import blank_records
from pipeline.rows.spelling import SETTINGS, Setting
from pipeline.setup.column_profile import Circumstances, ColumnProfile
from pipeline.setup.names import column_names
from pipeline.sources.origin import Reader
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.record_places import place_at
from pipeline.sources.spool import Spool
from pipeline.sources.text import had_strings
from pipeline.values import NOTES


@dataclass
class TableProfile:
    columns: dict[str, ColumnProfile]
    rows: int = 0
    null_rows: int = 0
    unreadable: int = 0
    # The place and problem of the first unreadable line.
    first_unreadable: str = ""
    # The decimal mark and day order that its files show, where the user gave none.
    guessed: dict[Setting, bool] = field(default_factory=dict)
    keeps_empty: bool = False


def _readable(chunk: Chunk) -> pa.Table:
    records = chunk.records
    if UNREADABLE in records.column_names:
        records = records.filter(records[UNREADABLE].is_null()).drop_columns(UNREADABLE)
    return records.drop_columns("") if "" in records.column_names else records


def profile(
    read: Reader, declared: Mapping[str, str], circumstances: Circumstances, may_be_key: Callable[[ColumnProfile], bool]
) -> TableProfile:
    columns = _first_guesses(read({}), declared, circumstances)
    with closing(Spool(circumstances.folder)) as spool:
        for chunk in read({name: column.contract(circumstances) for name, column in columns.items()}):
            spool.append(chunk)
        while True:
            table, unfit = _measure(spool, columns, circumstances, may_be_key)
            if not unfit:
                break
            for name in unfit:
                columns[name].type = (
                    "float" if columns[name].type in ("decimal", "integer") and columns[name].has_fraction else "text"
                )
    for column in table.columns.values():
        column.settle()
    return table


def _first_guesses(
    chunks: Iterable[Chunk], declared: Mapping[str, str], circumstances: Circumstances
) -> dict[str, ColumnProfile]:
    columns = {name: ColumnProfile(name, declared=kind) for name, kind in declared.items()}
    for chunk in chunks:
        records, places = _readable(chunk), chunk.places
        if places and UNREADABLE in chunk.records.column_names:
            places = places.filter(chunk.records[UNREADABLE].combine_chunks().is_null())
        for name in (name for name in records.column_names if name not in NOTES):
            column, values = columns.setdefault(name, ColumnProfile(name)), records[name].combine_chunks()
            column.look_at(values, places)
            surely_text = had_strings(records, name) or column.declared == "text"
            # A SQLite column without a type may hold anything.
            if circumstances.typed and (surely_text or column.declared == "other"):
                column.look_at_spelling(values, surely_text=surely_text)
    # A null in place of an object is no column of its own.
    columns = {
        name: c for name, c in columns.items() if c.kinds or not any(other.startswith(f"{name}.") for other in columns)
    }
    for column, name in zip(columns.values(), column_names(columns), strict=True):
        # A file tells its types only once it is being read.
        column.name, column.declared = name, declared.get(column.original, "")
        column.type = column.first_guess(circumstances.timezone)
    return columns


def _measure(
    spool: Spool,
    guesses: dict[str, ColumnProfile],
    circumstances: Circumstances,
    may_be_key: Callable[[ColumnProfile], bool],
) -> tuple[TableProfile, set[str]]:
    table, unfit = TableProfile(copy.deepcopy(guesses), keeps_empty=circumstances.typed), set[str]()
    contract = {name: column.contract(circumstances) for name, column in guesses.items()}
    files = gather(spool, contract)
    for setting in SETTINGS:
        if setting not in circumstances.stated and (side := guess(files.values(), setting)) is not None:
            table.guessed[setting] = side
    for chunk in map(Locales(files, {**table.guessed, **circumstances.stated}).noted, spool):
        records = _readable(chunk)
        table.unreadable += len(chunk.records) - len(records)
        if table.unreadable and not table.first_unreadable and chunk.places:
            row = pc.index(chunk.records[UNREADABLE].is_valid(), True).as_py()
            table.first_unreadable = f"{place_at(chunk.places, row)}: {chunk.records[UNREADABLE][row]}".partition("\n")[
                0
            ]
        blank = blank_records(records, {name for name, column in contract.items() if column.empty_is_value})
        table.null_rows += int(blank.sum())
        table.rows += len(records) - int(blank.sum())
        for name, column in table.columns.items():
            if name not in records.column_names:
                column.sometimes_absent = True
            elif name not in unfit:
                written = records[name].combine_chunks()
                respelt = respell(written, name, contract[name], records)
                if not column.measure(written, respelt, contract[name], may_be_key(column)):
                    unfit.add(name)
    return table, unfit
