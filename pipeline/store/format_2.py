"""The steps from format 1 to format 2. `formats.py` has their order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pipeline.errors import Invalid
from pipeline.store.changeset import Manifest
from pipeline.store.database import Database, index_name
from pipeline.store.declared_keys import declare_foreign_keys
from pipeline.store.file_ledger import FILE_COLUMNS, MARK_LENGTH, LoadedFile, record_files
from pipeline.store.footprint import create_own_table, objects_of
from pipeline.store.ownership import DatabaseObject
from pipeline.store.shapes import CORRECTED_ROWS, CORRECTIONS, QUARANTINE, Contract
from pipeline.store.state import Progress, State
from pipeline.store.stored_profiles import PROFILE_COLUMNS, PROFILE_KEY
from pipeline.values import ColumnType, digest, timestamp_text, utc_now

P = TypeVar("P", bound=Progress)

PRODUCTION_TABLES_OF_FORMAT_1 = ("_state", "_versions", "_changes", "_changelog", "_progress", "_dictionary")
JOURNAL_TABLES_OF_FORMAT_1 = ("runs", "checks", "pulls", "saved_pulls", "notes")


def _stored(db: Database, name: str) -> str:
    return db.value(f"SELECT value FROM {db.published('_state')} WHERE name = $1", name) or "{}"


def _contract(db: Database) -> Contract:
    return Contract.model_validate_json(_stored(db, "contract"))


def _state(db: Database) -> State:
    return State.model_validate_json(_stored(db, "state"))


def _save(db: Database, state: State) -> None:
    db.execute(f"UPDATE {db.published('_state')} SET value = $1 WHERE name = 'state'", state.model_dump_json())


def _record(db: Database, objects: Iterable[DatabaseObject]) -> None:
    for kind, name in objects:
        if db.has(kind, name):
            db.inventory.record(kind, name)


def _create_afresh(db: Database, table: str, columns: Mapping[str, ColumnType], key: str) -> None:
    """A restore of a backup can leave the table of an earlier migration behind."""
    db.inventory.drop("table", table)
    db.create_plain_table(table, columns, key)


def record_production_objects(db: Database) -> None:
    contract = _contract(db)
    tables = [*PRODUCTION_TABLES_OF_FORMAT_1, *(archive.name for archive in _state(db).archives)]
    _record(db, (DatabaseObject("table", db.published(name)) for name in tables))
    _record(db, [DatabaseObject("index", index_name(db.published("_versions"), ["promoted_at", "version"]))])
    _record(db, (DatabaseObject("view", db.published(name)) for name in contract.views))
    for shape in (QUARANTINE, *contract.tables.values()):
        # A table that was once append-only may have kept its guard.
        _record(db, objects_of(db, shape.model_copy(update={"append_only": True})))
    # The contract no longer names an index that it once asked for, nor the state an archive that was emptied.
    for kind, name in db.names_in_production():
        if kind == "index" and re.fullmatch("_index_[0-9a-f]{16}", name):
            db.inventory.record("index", db.published(name))
        elif kind == "table" and re.match(r"_before_\d+_", name) and "_until" in db.declared_types(name):
            db.inventory.record("table", db.published(name))


def add_real_times_of_versions(db: Database) -> None:
    """Where a run's clock was set, its version is still no older than the one before, and no newer than now."""
    times, now = db.published("_real_times"), timestamp_text(utc_now())
    _create_afresh(db, times, {"version": "integer", "promoted_at": "timestamp"}, "version")
    db.execute(
        f"INSERT INTO {times} SELECT version, max(promoted_at) OVER (ORDER BY version) FROM {db.published('_versions')}"
    )
    db.execute(f"UPDATE {times} SET promoted_at = $1 WHERE promoted_at > $1", now)


def add_file_ledger(db: Database) -> None:
    """Format 1 kept every file that a drop folder had ever had in its cursor, once for each version."""
    _create_afresh(db, db.published("_files"), FILE_COLUMNS, "number")
    ledgers: dict[str, _Ledger] = defaultdict(_Ledger)

    table = db.published("_progress")
    for (version,) in db.query(f"SELECT version FROM {table} ORDER BY version"):
        progress = Progress.model_validate_json(db.value(f"SELECT progress FROM {table} WHERE version = $1", version))
        db.execute(
            f"UPDATE {table} SET progress = $1 WHERE version = $2",
            _with_ledgers(db, progress, ledgers).model_dump_json(),
            version,
        )
    state = _with_ledgers(db, _state(db), ledgers)
    if ledgers:
        _save(db, state)


def _with_ledgers(db: Database, progress: P, ledgers: dict[str, "_Ledger"]) -> P:
    for name, source in progress.sources.items():
        files = source.cursor if isinstance(source.cursor, dict) else {}
        if files and all(isinstance(file, dict) and file.keys() == {"stamp", "digest"} for file in files.values()):
            source.cursor, source.last_file = True, ledgers[name].lead_to(db, name, files)
    return progress


def upgrade_waiting_state(db: Database, manifest: Manifest) -> None:
    """A change set is sealed, so it is migrated when it is published. Its fingerprint can no longer be compared."""
    _with_ledgers(db, manifest.state, defaultdict(_Ledger))
    for name, shape in manifest.contract.tables.items():
        manifest.state.tables[name].recheck |= bool(shape.derived_from) and not shape.append_only


class _Ledger:
    def __init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._loads = self._last = 0

    def lead_to(self, db: Database, source: str, files: dict[str, Any]) -> int:
        """Returns the last row of a ledger that has just these files."""
        if self._digests.keys() - files.keys():  # After a rollback.
            self._digests, self._loads, self._last = {}, 0, 0
        changed = [name for name, file in files.items() if self._digests.get(name) != file["digest"]]
        loads = [
            LoadedFile(
                load, name, files[name]["digest"], digest(name)[:MARK_LENGTH], files[name]["stamp"][0] % 2**63, 0
            )
            for load, name in enumerate(changed, self._loads)
        ]
        self._digests |= {load.name: load.digest for load in loads}
        self._loads, self._last = self._loads + len(loads), record_files(db, source, self._last, loads)
        return self._last


def add_profiles(db: Database) -> None:
    """It starts empty. The first run that changes a table learns from its published rows."""
    _create_afresh(db, db.published("_profiles"), PROFILE_COLUMNS, PROFILE_KEY)


def add_corrections(db: Database) -> None:
    for shape in (CORRECTIONS, CORRECTED_ROWS):
        # A restore of a backup can leave those of an earlier migration behind.
        for name in (shape.name, shape.history):
            db.inventory.drop("table", db.published(name))
        create_own_table(db, shape)


def doubt_places_in_json_lines(db: Database) -> None:
    """Format 1 gave the same place to a line that was read as CSV, in which a sensitive value may have slipped."""
    ends = [
        f"lower(place) LIKE '%{ending}{packed}, line %'" for ending in (".jsonl", ".ndjson") for packed in ("", ".gz")
    ]
    for table in map(db.published, (QUARANTINE.name, QUARANTINE.history)):
        db.execute(f"UPDATE {table} SET place = replace(place, ', line ', ', table line ') WHERE {' OR '.join(ends)}")


def make_decimals_divide(db: Database) -> None:
    """The next run builds again each model that may have lost a fraction."""
    contract, state = _contract(db), _state(db)
    changed = [name for name in db.inventory.names(db.published, "table") if db.redeclare_decimals(name)]
    models = [name for name in contract.downstream(changed) if not contract.tables[name].append_only]
    for name in models:
        state.tables[name].recheck = True
    if models:
        _save(db, state)


def add_foreign_keys(db: Database) -> None:
    """Those that the rows keep. The next run withdraws any that the definitions only warn of."""
    declare_foreign_keys(db, _contract(db), _state(db))


def watch_tables(db: Database) -> None:
    for name in _contract(db).tables:
        if db.exists(db.published(name)):
            db.watch(name)


def grant_new_tables(db: Database) -> None:
    with suppress(Invalid):  # The role has been dropped since.
        db.grant(_contract(db).readers)


def record_journal_objects(db: Database) -> None:
    tables = [*map(db.journal, JOURNAL_TABLES_OF_FORMAT_1), *db.unrecorded_change_tables()]
    _record(db, (DatabaseObject("table", table) for table in tables))


def add_real_times_of_runs(db: Database) -> None:
    runs = db.journal("runs")
    db.execute(f"ALTER TABLE {runs} ADD COLUMN {db.column_definitions({'recorded_at': 'timestamp'})}")
    db.execute(
        f"UPDATE {runs} SET recorded_at = CASE WHEN record LIKE $1 THEN $2 ELSE started END",
        '%"clock_was_set":true%',
        timestamp_text(utc_now()),
    )


def let_saved_pulls_be_files(db: Database) -> None:
    db.execute(f"ALTER TABLE {db.journal('saved_pulls')} ADD COLUMN {db.column_definitions({'file': 'text'})}")
