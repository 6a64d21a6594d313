"""The format number of what Lockgate stores, and the migration from older formats.

Production and staging's journal each have their own number, since either can be deleted or restored alone.
"""

from collections.abc import Callable
from typing import NamedTuple

from pipeline.errors import Failure
from pipeline.store import format_2
from pipeline.store.database import Database
from pipeline.store.ownership import INVENTORY

Step = Callable[[Database], None]


class Migration(NamedTuple):
    production: list[Step]
    journal: list[Step]


# The first entry takes format 1 to format 2, and so on.
MIGRATIONS = [
    Migration(
        production=[
            format_2.record_production_objects,
            format_2.add_real_times_of_versions,
            format_2.add_file_ledger,
            format_2.add_profiles,
            format_2.add_corrections,
            format_2.doubt_places_in_json_lines,
            format_2.make_decimals_divide,
            format_2.add_foreign_keys,
            format_2.watch_tables,
            # Last, so that it covers the tables that the other steps add.
            format_2.grant_new_tables,
        ],
        journal=[format_2.record_journal_objects, format_2.add_real_times_of_runs, format_2.let_saved_pulls_be_files],
    )
]


def current_format() -> int:
    return len(MIGRATIONS) + 1


def has_production(db: Database) -> bool:
    return _is_set_up(db, db.published, "_state", format_2.PRODUCTION_TABLES_OF_FORMAT_1)


def has_journal(db: Database) -> bool:
    return _is_set_up(db, db.journal, "runs", format_2.JOURNAL_TABLES_OF_FORMAT_1)


def _is_set_up(db: Database, full_name: Callable[[str], str], main: str, of_format_1: tuple[str, ...]) -> bool:
    """Someone else's table may have one of these names. Format 1 had no inventory, and is known by having them all."""
    return db.exists(full_name(main)) and (
        db.exists(full_name(INVENTORY)) or all(db.exists(full_name(name)) for name in of_format_1)
    )


def _stored_formats(db: Database) -> dict[str, int]:
    """For each part that is there, the table that holds its number, and that number."""
    tables = [db.published("_state")] if has_production(db) else []
    # An analyst may read production alone.
    tables += [db.journal("notes")] if db.may_read(db.journal("notes")) and has_journal(db) else []
    return {table: int(db.value(f"SELECT value FROM {table} WHERE name = 'format'") or 1) for table in tables}


def is_outdated(db: Database) -> bool:
    """It refuses a newer format."""
    found = _stored_formats(db).values()
    if (newest := max(found, default=0)) > current_format():
        raise Failure(
            f"{db.dataset} is stored in format {newest}, and this Lockgate uses format {current_format()}.",
            "Upgrade Lockgate. Nothing was changed.",
        )
    return any(number < current_format() for number in found)


def has_current_production(db: Database) -> bool:
    return _stored_formats(db).get(db.published("_state")) == current_format()


def migrate(db: Database) -> None:
    """In one transaction, under the dataset's lock."""
    with db.transaction():
        for table, found in _stored_formats(db).items():
            db.act_as_owner_of(table)
            for migration in MIGRATIONS[found - 1 :]:
                for step in migration.production if table == db.published("_state") else migration.journal:
                    step(db)
            db.set_named(table, "format", str(current_format()))
