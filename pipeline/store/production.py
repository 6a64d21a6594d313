"""Production's own records: format number, state, contract and ledger."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from pipeline.store.database import Database
from pipeline.store.file_ledger import FILE_COLUMNS, record_files
from pipeline.store.footprint import create_own_table
from pipeline.store.formats import current_format, has_production
from pipeline.store.shapes import OWN_SHAPES, Contract, DictionaryEntry
from pipeline.store.state import Progress, State, Summary
from pipeline.store.stored_profiles import PROFILE_COLUMNS, PROFILE_KEY
from pipeline.values import ColumnType, as_utc, timestamp_text, utc_now

_BOOKKEEPING: dict[str, tuple[dict[str, ColumnType], str]] = {
    "_state": ({"name": "text", "value": "text"}, "name"),
    "_versions": (
        {
            "version": "integer",
            "run": "integer",
            "promoted_at": "timestamp",
            "promoted_by": "text",
            "kind": "text",
            "approved_by": "text",
            "note": "text",
        },
        "version",
    ),
    "_changes": (
        {
            "table_name": "text",
            "version": "integer",
            "inserted": "integer",
            "updated": "integer",
            "deleted": "integer",
            "quarantined": "integer",
        },
        "table_name, version",
    ),
    "_changelog": ({"number": "integer", "entry": "text"}, "number"),
    "_progress": ({"version": "integer", "progress": "text"}, "version"),
    "_real_times": ({"version": "integer", "promoted_at": "timestamp"}, "version"),
    "_files": (FILE_COLUMNS, "number"),
    "_profiles": (PROFILE_COLUMNS, PROFILE_KEY),
    "_dictionary": (
        {
            "table_name": "text",
            "column_name": "text",
            "type": "text",
            "description": "text",
            "grain": "text",
            "is_key": "boolean",
            "required": "boolean",
            "sensitive": "boolean",
            "refers_to": "text",
        },
        "table_name, column_name",
    ),
}

_EARLIER_CONTRACT = "contract before "

PRODUCTION_TABLES = tuple(_BOOKKEEPING)
# The list of versions, which a user's SQL may read with `ref()`.
LEDGER = ("_versions", "_changes")
FOR_ANALYSTS = (*LEDGER, "_dictionary")
COLUMNS_FOR_ANALYSTS = {name: _BOOKKEEPING[name][0] for name in FOR_ANALYSTS}


class Entry(BaseModel):
    """An entry of the changelog."""

    dataset: str
    first_version: int
    version: int
    run: int
    at: datetime
    # The time of the first version, if there are several.
    since: datetime | None = None
    summary: Summary


class Production:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.exists = has_production(db)

    def set_up(self) -> None:
        if self.exists:
            return
        with self.db.transaction():
            for name, (columns, key) in _BOOKKEEPING.items():
                self.db.create_plain_table(self.db.published(name), columns, key)
            self.db.create_index(self.db.published("_versions"), ["promoted_at", "version"])
            for shape in OWN_SHAPES.values():
                create_own_table(self.db, shape)
            self._write("format", str(current_format()))
        self.exists = True

    def _read(self, name: str) -> str:
        sql = f"SELECT value FROM {self.db.published('_state')} WHERE name = $1"
        return (self.exists and self.db.value(sql, name)) or "{}"

    def _write(self, name: str, value: str) -> None:
        self.db.set_named(self.db.published("_state"), name, value)

    def state(self) -> State:
        return State.model_validate_json(self._read("state"))

    def _record_files(self, state: State) -> None:
        for name, source in state.sources.items():
            if source.new_files:
                source.last_file = record_files(self.db, name, source.last_file or 0, source.new_files)
                source.new_files = []

    def save_state(self, state: State) -> None:
        self._record_files(state)
        self._write("state", state.model_copy(update={"revision": state.revision + 1}).model_dump_json())

    def contract(self) -> Contract:
        return Contract.model_validate_json(self._read("contract"))

    def keep_contract(self, contract: Contract, until: int) -> None:
        """Keep the contract that the versions before `until` had."""
        self._write(f"{_EARLIER_CONTRACT}{until}", contract.model_dump_json())

    def earlier_contracts(self, since: int) -> list[tuple[int, Contract]]:
        sql = f"SELECT name, value FROM {self.db.published('_state')} WHERE name LIKE $1"
        kept = [(int(name.split()[-1]), text) for name, text in self.db.query(sql, f"{_EARLIER_CONTRACT}%")]
        return [(until, Contract.model_validate_json(text)) for until, text in sorted(kept) if until > since]

    def contracts_since(self, version: int) -> list[Contract]:
        """From that version's to the present one."""
        return [*(contract for _, contract in self.earlier_contracts(version)), self.contract()]

    def contract_at(self, version: int) -> Contract:
        """Format 1 kept no earlier ones. There the next that is known stands in, with the shapes of the archives."""
        state = self.state()
        until, contract = [*self.earlier_contracts(version), (state.version + 1, self.contract())][0]
        for archive in reversed(state.archives):
            if version < archive.version < until:
                contract.tables[archive.shape.name] = archive.shape
        return contract

    def save_contract(self, contract: Contract) -> None:
        self._write("contract", contract.model_dump_json())
        table, columns = self.db.published("_dictionary"), DictionaryEntry.model_fields
        self.db.execute(f"DELETE FROM {table}")
        rows = [list(entry.model_dump().values()) for entry in contract.full_dictionary]
        self.db.insert_many(table, columns, rows)

    def record_version(self, entry: Entry, state: State, user: str, roll_up: bool) -> None:
        db, summary, decision = self.db, entry.summary, entry.summary.decision
        db.insert(
            db.published("_versions"),
            {
                "version": entry.version,
                "run": entry.run,
                "promoted_at": timestamp_text(entry.at),
                "promoted_by": user,
                "kind": summary.kind,
                "approved_by": decision and decision.by,
                "note": decision and decision.note,
            },
        )
        for name, counts in summary.tables.items():
            figures = counts.model_dump(include={"inserted", "updated", "deleted"})
            figures["quarantined"] = sum(summary.quarantined.get(name, {}).values())
            db.insert(db.published("_changes"), {"table_name": name, "version": entry.version} | figures)
        self._record_files(state)
        progress = state.model_dump_json(include=set(Progress.model_fields))
        db.insert(db.published("_progress"), {"version": entry.version, "progress": progress})
        db.insert(db.published("_real_times"), {"version": entry.version, "promoted_at": timestamp_text(utc_now())})
        self._add_entry(entry, roll_up)

    def _add_entry(self, entry: Entry, roll_up: bool) -> None:
        """With `roll_up`, a day's routine versions share one entry."""
        table = self.db.published("_changelog")
        latest = self.db.query(f"SELECT number, entry FROM {table} ORDER BY number DESC LIMIT 1")
        number, text = latest[0] if latest else (0, "")
        last = Entry.model_validate_json(text) if roll_up and number > 1 else None
        if last and last.at.date() == entry.at.date() and last.summary.is_routine and entry.summary.is_routine:
            merged = {
                "first_version": last.first_version,
                "since": last.since or last.at,
                "summary": last.summary.followed_by(entry.summary),
            }
            self.db.execute(
                f"UPDATE {table} SET entry = $1 WHERE number = $2",
                entry.model_copy(update=merged).model_dump_json(),
                number,
            )
        else:
            self.db.insert(table, {"number": number + 1, "entry": entry.model_dump_json()})

    def entries(self) -> Iterator[Entry]:
        """Newest first."""
        if self.exists:
            sql = f"SELECT entry FROM {self.db.published('_changelog')} ORDER BY number DESC"
            yield from (Entry.model_validate_json(text) for (text,) in self.db.query(sql))

    def progress_at(self, version: int) -> Progress | None:
        text = self.db.value(f"SELECT progress FROM {self.db.published('_progress')} WHERE version = $1", version)
        return Progress.model_validate_json(text) if text else None

    def last_intervention(self) -> int:
        """The last version that a rollback, an erasure or a correction made, or 0."""
        return self.db.value(f"SELECT max(version) FROM {self.db.published('_versions')} WHERE kind <> 'load'") or 0

    def last_promotion(self) -> tuple[int, datetime] | None:
        """The run that made the present version, and when."""
        sql = f"SELECT run, promoted_at FROM {self.db.published('_versions')} ORDER BY version DESC LIMIT 1"
        rows = self.db.query(sql) if self.exists else []
        return (rows[0][0], as_utc(datetime.fromisoformat(str(rows[0][1])))) if rows else None
