"""Takes one table's records, chunk by chunk, through cleaning and into its change table."""

import json
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.checks.rows import reason
from pipeline.records import EXAMPLES, Cause
from pipeline.rows.prepare import ROWS_PER_RECORD, Job, prepare
from pipeline.run.context import Staging
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.sources.spool import Spool
from pipeline.sources.text import text_table
from pipeline.store.quarantine import StagedQuarantine, Stored
from pipeline.values import Row, digest


class Intake:
    def __init__(self, staging: Staging, name: str, by_file: bool) -> None:
        dataset = staging.dataset
        self._staging = staging
        self._name = name
        self._by_file = by_file and dataset.tables[name].is_keyless
        self.job = Job(
            dataset.tables[name], dataset.suites.get(name, ()), dataset.code, staging.changes.db.DECIMAL_DIGITS
        )
        self._spool = Spool(staging.workspace.root / "staging")
        self.last_batch = 0
        # By batch.
        self.columns_seen: dict[int, dict[str, None]] = {}
        self.null_batches: set[int] = set()
        self.loaded = 0
        self.filtered = 0
        self.null_rows = 0
        self.null_places: list[str] = []
        self.checked_by_rule: Counter[int] = Counter()

    def close(self) -> None:
        self._spool.close()

    @property
    def read(self) -> int:
        return self.loaded + self.filtered + self.null_rows

    @property
    def records(self) -> int:
        """Unlike `read`, without blank lines."""
        return self._spool.length

    def take(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self.columns_seen.setdefault(chunk.batch, {}).update(
                dict.fromkeys(name for name in chunk.records.column_names if name not in ("", UNREADABLE))
            )
            self.filtered += chunk.filtered
            self.last_batch = chunk.batch
            self._load(chunk)

    def replay(self, batches: Iterable[list[Stored]], batch: int = -1) -> int:
        """Returns how many records came back. By default any pulled record supersedes them."""
        total = 0
        for stored in batches:
            places = pa.array([entry.place for entry in stored], pa.string())
            chunk = Chunk(text_table([entry.record for entry in stored]), places, batch)
            self._load(chunk, pa.array([entry.version for entry in stored], pa.int64()))
            total += len(stored)
        return total

    def _load(self, chunk: Chunk, replayed: pa.Array | None = None) -> None:
        if not len(chunk.records):
            return
        first = self._spool.append(chunk)
        files = pc.replace_substring_regex(chunk.places, ", [^,]*$", "") if self._by_file else None
        prepared = prepare(self.job, chunk.records, first, files)
        rows = prepared.rows
        if chunk.batch:
            rows = rows.append_column("_batch", pa.repeat(chunk.batch, len(rows)))
        if replayed is not None:
            rows = rows.append_column(
                "_replayed", replayed.take(rows["_position"].to_numpy() // ROWS_PER_RECORD - first)
            )
        changes = self._staging.changes
        changes.db.load(changes.table(self._name), rows)

        self.loaded += len(rows)
        self.filtered += prepared.filtered
        self.null_rows += len(prepared.null_records)
        if prepared.null_records:
            self.null_batches.add(chunk.batch)
        for number in prepared.null_records[: EXAMPLES - len(self.null_places)]:
            self.null_places.append(self._spool.record(number)[1] or _place_in_pull(number))
        self.checked_by_rule.update(prepared.checked)
        self._staging.options.progress(f"{self._name}: {self.read:,} rows read")

    def record_at(self, position: int) -> str:
        return _record_text(self._spool.record(position // ROWS_PER_RECORD)[0])

    def set_aside(self, quarantine: StagedQuarantine) -> Counter[str]:
        """Move the bad rows to quarantine, each with its record. Returns how many failed each check."""
        table, rows = self.job.table, quarantine.rows
        failed: Counter[str] = Counter()
        bad = "_causes IS NOT NULL AND _op <> 'x'"
        for batch in rows.rows(bad, "_position", "_causes", quarantine.row_key):
            entries = []
            for cleaned, (position, lines, row_key) in batch:
                causes = [Cause.model_validate_json(line) for line in lines.split("\n")[:-1]]
                failed.update({cause.check for cause in causes})
                number, part = divmod(position, ROWS_PER_RECORD)
                record, place = self._spool.record(number)
                key = [cleaned[name] for name in table.key]
                if not place and (None in key or table.is_keyless or table.sensitive & set(table.key)):
                    place = _place_in_pull(number)  # The key cannot lead a steward to this row.
                entries.append(
                    {
                        "entry": digest(self._name, record, part, key),
                        "table_name": self._name,
                        "row_key": None if None in key else row_key,
                        "reasons": "; ".join(reason(cause, cleaned, table.sensitive) for cause in causes),
                        "causes": json.dumps([cause.model_dump(exclude_none=True) for cause in causes]),
                        "cleaned": json.dumps(cleaned, ensure_ascii=False),
                        "record": _record_text(record),
                        "place": place,
                        "_position": position,
                    }
                )
            quarantine.add(entries)
        rows.mark("q", bad)
        return failed


def _record_text(record: Row) -> str:
    return json.dumps(record, ensure_ascii=False, sort_keys=True)


def _place_in_pull(number: int) -> str:
    return f"row {number + 1:,} of the pull"
