"""What staging keeps between runs: run records, check results and the seals of change sets."""

import json
from datetime import timedelta

from pipeline.records import Outcome, RunRecord
from pipeline.store.database import Database
from pipeline.store.formats import current_format, has_journal
from pipeline.store.sql_text import one_of
from pipeline.values import ColumnType, timestamp_text, utc_now

_TABLES: dict[str, tuple[dict[str, ColumnType], str]] = {
    "checks": (
        {
            "run": "integer",
            "position": "integer",
            "table_name": "text",
            "check_name": "text",
            "subject": "text",
            "checked": "integer",
            "failed": "integer",
            "result": "text",
        },
        "run, position",
    ),
    "pulls": (
        {"table_name": "text", "coverage": "text", "run": "integer", "row_count": "integer", "null_rates": "json"},
        "table_name, coverage, run",
    ),
    "saved_pulls": (
        {"source": "text", "number": "integer", "state": "text", "digest": "text", "content": "text", "file": "text"},
        "source, number",
    ),
    "notes": ({"name": "text", "value": "text"}, "name"),
    "runs": (
        {
            "run": "integer",
            "started": "timestamp",
            "outcome": "text",
            "seal": "text",
            "record": "text",
            # By the real clock, whatever time the run was given.
            "recorded_at": "timestamp",
        },
        "run",
    ),
}
JOURNAL_TABLES = tuple(_TABLES)


class Journal:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._runs = db.journal("runs")
        self.exists = has_journal(db)

    def set_up(self) -> None:
        if self.exists:
            return
        with self.db.transaction():
            for name, (columns, key) in _TABLES.items():
                self.db.create_plain_table(self.db.journal(name), columns, key)
            self.set_note("format", str(current_format()))
        self.exists = True

    def last_number(self) -> int:
        return self.db.value(f"SELECT max(run) FROM {self._runs}") or 0

    def save(self, record: RunRecord, seal: str | None = None) -> None:
        """Add or replace a run's record. A seal that was saved earlier stays."""
        checks = self.db.journal("checks")
        with self.db.savepoint():
            self.db.execute(
                f"INSERT INTO {self._runs} AS r VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (run) DO UPDATE"
                " SET outcome = excluded.outcome, record = excluded.record, seal = coalesce(excluded.seal, r.seal)",
                record.run,
                timestamp_text(record.started),
                record.outcome,
                seal,
                record.model_dump_json(),
                timestamp_text(utc_now()),
            )
            saved = self.db.value(f"SELECT count(*) FROM {checks} WHERE run = $1", record.run)
            results = [
                (record.run, n, c.table, c.check, c.subject, c.checked, c.failed, c.result)
                for n, c in enumerate(record.checks)
            ]
            self.db.execute_many(f"INSERT INTO {checks} VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", results[saved:])
            self.db.execute_many(
                f"INSERT INTO {self.db.journal('pulls')} VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
                [
                    (name, pull.coverage, record.run, pull.rows, json.dumps(pull.null_rates))
                    for name, pull in record.pulls.items()
                ],
            )

    def seal_of(self, run: int) -> str | None:
        seal: str | None = self.db.value(f"SELECT seal FROM {self._runs} WHERE run = $1", run)
        return seal

    def get(self, run: int) -> RunRecord | None:
        return next(iter(self._select(f"run = {run:d}", 1)), None)

    def staged(self, version: int) -> list[RunRecord]:
        """The runs whose change sets can be read against this version, newest first. One may be blocked."""
        records = (self.get(run) for run in reversed(self.db.change_sets()))
        undecided = (r for r in records if r and (r.may_be_promoted or r.outcome == "blocked"))
        return [r for r in undecided if r.version == version and self.seal_of(r.number)]

    def waiting(self, version: int) -> list[RunRecord]:
        """The runs whose change sets could still be promoted onto this version, newest first."""
        return [record for record in self.staged(version) if record.may_be_promoted]

    def recent(self, limit: int, *outcomes: Outcome) -> list[RunRecord]:
        """Newest first."""
        return self._select(one_of("outcome", outcomes) if outcomes else "1 = 1", limit)

    def latest(self, *outcomes: Outcome) -> RunRecord | None:
        return next(iter(self.recent(1, *outcomes)), None)

    def latest_that_counts(self, *outcomes: Outcome) -> RunRecord | None:
        """A steward's plan that was refused, or the rejection of a file, has left the runs before it as they were."""
        for limit in (1, self.last_number()):
            for record in self.recent(limit, *outcomes):
                if not (record.by_steward and record.outcome in ("blocked", "rejected")):
                    return record
        return None

    def _select(self, condition: str, limit: int) -> list[RunRecord]:
        sql = f"SELECT record FROM {self._runs} WHERE {condition} ORDER BY run DESC LIMIT {limit:d}"
        return [RunRecord.model_validate_json(text) for (text,) in self.db.query(sql)] if self.exists else []

    def note(self, name: str) -> str | None:
        sql = f"SELECT value FROM {self.db.journal('notes')} WHERE name = $1"
        return self.db.value(sql, name) if self.exists else None

    def set_note(self, name: str, value: str | None) -> None:
        self.db.set_named(self.db.journal("notes"), name, value)

    def prune(self, age: timedelta, keep: int) -> None:
        """Drop records past either limit, except the last ten and any whose change set still waits."""
        last = self.last_number()
        older_than = timestamp_text(utc_now() - age)
        aged = self.db.value(f"SELECT max(run) FROM {self._runs} WHERE recorded_at < $1", older_than)
        through = min([max(last - keep, aged or 0), last - 10, *(run - 1 for run in self.db.change_sets())])
        for table in (self._runs, self.db.journal("checks"), self.db.journal("pulls")):
            self.db.execute(f"DELETE FROM {table} WHERE run <= $1", through)
