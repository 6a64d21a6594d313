"""What a table's data is like, from reading it until each column has a type that loses nothing."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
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
from pipeline.sources.record_digests import Digests, record_digests
from pipeline.sources.record_places import place_at
from pipeline.sources.spool import Spool
from pipeline.sources.text import had_strings
from pipeline.sources.typed_columns import one_piece
from pipeline.values import NOTES

_MOST_THREADS = 4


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
    # For some sets of columns, the digests of the rows that have a value in each.
    compounds: dict[tuple[str, ...], Digests] = field(default_factory=dict)


def readable(chunk: Chunk) -> Chunk:
    if UNREADABLE in chunk.records.column_names:
        chunk = chunk.take(pc.indices_nonzero(one_piece(chunk.records[UNREADABLE]).is_null()))
    unused = [name for name in chunk.records.column_names if name in ("", UNREADABLE)]
    return replace(chunk, records=chunk.records.drop_columns(unused))


def profile(
    read: Reader,
    declared: Mapping[str, str],
    circumstances: Circumstances,
    may_be_key: Callable[[ColumnProfile], bool],
    compounds: Iterable[tuple[str, ...]] = (),
) -> TableProfile:
    """Every value is seen, however late it comes. Arrow lets several threads work, each on a column of its own."""
    with ExitStack() as resources:
        pool = resources.enter_context(ThreadPoolExecutor(min(_MOST_THREADS, pa.cpu_count())))
        spool = resources.enter_context(closing(Spool(circumstances.folder)))
        columns = _first_guesses(_spooled(read({}), spool), declared, circumstances, pool)
        if objects_of(columns) & columns.keys():
            # The contract keeps such an object whole, so a run would see other records than these.
            spool = resources.enter_context(closing(Spool(circumstances.folder)))
            for chunk in read({name: column.contract(circumstances) for name, column in columns.items()}):
                spool.append(chunk)
        while True:
            table, unfit = _measure(spool, columns, circumstances, may_be_key, pool)
            if not unfit:
                break
            for name, measured in unfit.items():
                column = columns[name]
                column.type = "float" if column.type in ("decimal", "integer") and column.has_fraction else "text"
                column.stray, column.stray_place = measured.stray, measured.stray_place
        table.compounds = {names: _digests(spool, names) for names in compounds if {*names} <= columns.keys()}
    for column in table.columns.values():
        column.settle()
    return table


def _digests(spool: Spool, names: tuple[str, ...]) -> Digests:
    parts = (chunk.records.select(names).rename_columns([""] * len(names)).drop_null() for chunk in spool)
    return np.concatenate([np.empty(0, np.uint64), *map(record_digests, parts)])


def _spooled(chunks: Iterable[Chunk], spool: Spool) -> Iterator[Chunk]:
    for chunk in chunks:
        spool.append(chunk)
        yield chunk


def objects_of(names: Iterable[str]) -> set[str]:
    """The names under which these are nested."""
    return {name[:end] for name in names for end, character in enumerate(name) if character == "."}


def _look_at(column: ColumnProfile, chunk: Chunk, circumstances: Circumstances) -> None:
    values = one_piece(chunk.records[column.original])
    column.look_at(values, chunk.places)
    surely_text = had_strings(chunk.records, column.original) or column.declared == "text"
    # A SQLite column without a type may hold anything.
    if circumstances.typed and (surely_text or column.declared == "other"):
        column.look_at_spelling(values, surely_text=surely_text)


def _first_guesses(
    chunks: Iterable[Chunk], declared: Mapping[str, str], circumstances: Circumstances, pool: Executor
) -> dict[str, ColumnProfile]:
    columns = {name: ColumnProfile(name, declared=kind) for name, kind in declared.items()}
    under_way: Iterable[None] = ()
    for chunk in map(readable, chunks):
        list(under_way)  # The chunk before was looked at while this one was read.
        own = [
            columns.setdefault(name, ColumnProfile(name)) for name in chunk.records.column_names if name not in NOTES
        ]
        under_way = pool.map(partial(_look_at, chunk=chunk, circumstances=circumstances), own)
    list(under_way)
    # A null in place of an object is no column of its own.
    objects = objects_of(columns)
    columns = {name: column for name, column in columns.items() if column.kinds or name not in objects}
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
    pool: Executor,
) -> tuple[TableProfile, dict[str, ColumnProfile]]:
    """And the columns that do not fit their type."""
    table = TableProfile(copy.deepcopy(guesses), keeps_empty=circumstances.typed)
    unfit: dict[str, ColumnProfile] = {}
    contract = {name: column.contract(circumstances) for name, column in guesses.items()}
    files = gather(spool, contract)
    for setting in SETTINGS:
        if setting not in circumstances.stated and (side := guess(files.values(), setting)) is not None:
            table.guessed[setting] = side

    def measure(column: ColumnProfile, chunk: Chunk) -> None:
        name, written = column.original, one_piece(chunk.records[column.original])
        respelt = respell(written, name, contract[name], chunk.records)
        if not column.measure(written, chunk.places, respelt, contract[name], may_be_key(column)):
            unfit[name] = column

    for whole in map(Locales(files, {**table.guessed, **circumstances.stated}).noted, spool):
        chunk = readable(whole)
        table.unreadable += len(whole.records) - len(chunk.records)
        if table.unreadable and not table.first_unreadable and whole.places:
            row = pc.index(whole.records[UNREADABLE].is_valid(), True).as_py()
            problem = whole.records[UNREADABLE][row].as_py().partition("\n")[0]
            table.first_unreadable = f"{place_at(whole.places, row)}: {problem}"
        blank = blank_records(chunk.records, {name for name, column in contract.items() if column.empty_is_value})
        table.null_rows += int(blank.sum())
        table.rows += len(chunk.records) - int(blank.sum())
        present = set(chunk.records.column_names)
        for name, column in table.columns.items():
            column.sometimes_absent |= name not in present
        own = [column for name, column in table.columns.items() if name in present and name not in unfit]
        list(pool.map(partial(measure, chunk=chunk), own))
    return table, unfit
