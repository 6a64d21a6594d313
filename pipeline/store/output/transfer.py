"""The store's part in a copy: which tables there are, and what the target needs besides their rows."""

import re
from typing import NamedTuple

from pipeline.errors import Invalid, Refused
from pipeline.store.database import Database
from pipeline.store.declared_keys import declare_foreign_keys
from pipeline.store.footprint import complete_table, create_with_history
from pipeline.store.formats import current_format, has_journal, is_outdated
from pipeline.store.hand_edits import mark_as_edited
from pipeline.store.journal import Journal
from pipeline.store.ownership import INVENTORY
from pipeline.store.production import Production
from pipeline.store.saved_pulls import count_waiting
from pipeline.store.shapes import TABLES_OF_ENTRIES, Contract, Shape
from pipeline.store.sql_text import names, quote
from pipeline.store.state import State
from pipeline.wording import count

# Postgres keeps saved files and change sets as tables beside the journal.
_NOT_OF_THE_JOURNAL = re.compile(r"saved_files$|r[0-9]+_")


class StoredTable(NamedTuple):
    shape: Shape
    is_of_journal: bool

    def place_in(self, db: Database) -> str:
        return (db.journal if self.is_of_journal else db.published)(self.shape.name)


def stored_tables(db: Database) -> list[StoredTable]:
    """Whatever the store lists as its own, so that no later table can be forgotten here."""
    listed = [(name, False) for name in db.inventory.names(db.published, "table")]
    if has_journal(db):
        in_staging = db.inventory.names(db.journal, "table")
        listed += [(name, True) for name in in_staging if not _NOT_OF_THE_JOURNAL.match(name)]
    tables = []
    for name, is_of_journal in listed:
        if name == INVENTORY:
            continue
        found = db.structure((db.journal if is_of_journal else db.published)(name))
        if unknown := [column for column, kind in found.columns.items() if kind is None]:
            raise Refused(f"{name}.{unknown[0]} has a type that Lockgate does not use, and cannot be copied.")
        tables.append(StoredTable(Shape(name=name, columns=found.columns, key=found.key), is_of_journal))
    return tables


def require_nothing_to_lose(target: Database, place: str, advice: str) -> None:
    """A store in which runs have neither published nor saved anything is as good as none."""
    production, journal = Production(target), Journal(target)
    if is_outdated(target) or production.state().version or journal.latest("promoted"):
        raise Invalid(f"{place} already has {target.dataset}, and a copy overwrites nothing.", advice)
    if saved := journal.exists and count_waiting(target, {}):
        raise Invalid(
            f"{place} has {count(saved, 'saved pull')} of {target.dataset}, and a copy overwrites nothing.",
            f"{advice} Or, if the source still has that data, discard it with `lockgate reject {target.dataset}`.",
        )


def _empty(target: Database) -> None:
    """Remove what setting it up has written, and the traces of runs that published nothing."""
    for run in target.change_sets():
        target.drop_change_set(run)
    if files := target.kept_files():
        target.drop_kept_files(files)
    for table in stored_tables(target):
        target.execute(f"DELETE FROM {table.place_in(target)}")


def prepare(target: Database, contract: Contract, tables: list[StoredTable]) -> None:
    """Give it each of the tables, empty."""
    Production(target).set_up()
    Journal(target).set_up()
    _empty(target)
    for shape in contract.tables.values():
        create_with_history(target, shape)
    for table in tables:
        place, shape = table.place_in(target), table.shape
        if not target.inventory.owns("table", place):
            target.create_plain_table(place, shape.columns, names(shape.key))


def respell_keys(db: Database, contract: Contract, state: State) -> None:
    """Each database has its own spelling of a key as text, by which a run finds a row's entries."""
    eras = [(archive.shape, archive.version) for archive in state.archives]
    eras += [(shape, state.version + 1) for shape in contract.tables.values()]
    began: dict[str, int] = {}
    for shape, ended in eras:
        key = ", ".join(f"{db.json_value('q.cleaned', c, shape.columns[c])} AS {quote(c)}" for c in shape.key)
        for name in TABLES_OF_ENTRIES:
            db.execute(
                f"UPDATE {db.published(name)} AS q SET row_key = (SELECT {db.key_text(shape, 'k')} FROM (SELECT {key})"
                " AS k) WHERE row_key IS NOT NULL AND table_name = $1 AND _version >= $2 AND _version < $3",
                shape.name,
                began.get(shape.name, 0),
                ended,
            )
        began[shape.name] = ended


def create_view(db: Database, name: str, sql: str) -> None:
    """It raises `Invalid`, with the database's objection, if the query does not run there."""
    with db.blaming(Invalid), db.savepoint():
        db.column_names(f"({sql})")
        db.inventory.create("view", db.published(name), f"CREATE VIEW {db.published(name)} AS {sql}")


def finish(target: Database, contract: Contract, state: State, edited: list[str]) -> None:
    """Once it has its rows and views. `edited` are the tables in which a `doctor` must go on seeing edits by hand."""
    production = Production(target)
    for name, shape in contract.tables.items():
        complete_table(target, shape)
        target.analyze(target.published(name))
    for name in edited:
        mark_as_edited(target, name)
    declare_foreign_keys(target, contract, state)
    target.describe(contract)
    target.grant(contract.readers)
    target.mask(contract, state, state.version)
    production.save_contract(contract)
    production.save_state(state)
    Journal(target).set_note("format", str(current_format()))  # The source may have had no journal.
