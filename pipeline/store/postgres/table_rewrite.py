"""Writes tables anew after an erasure. A plain VACUUM leaves a deleted row's bytes where they were."""

import time
from collections import defaultdict
from collections.abc import Sequence

import psycopg

from pipeline.errors import Failure
from pipeline.store.database import Database

# With its indexes. Readers of a table wait while it is rewritten, which takes about a second at this size.
LARGEST_BYTES = 100_000_000
PATIENCE_SECONDS = 3.0
# Whatever could still ask for the rows as they were before the transaction $1. A running VACUUM does not.
_OLDER_READERS = """
    SELECT 1 FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
        WHERE coalesce(datname = current_database(), true) AND pid <> pg_backend_pid()
            AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (since) WHERE age(since) > age(CAST(CAST(CAST($1 AS text) AS xid8) AS xid))
"""


def rewrite_tables(db: Database, tables: Sequence[str]) -> None:
    """Call it outside a transaction."""
    left: dict[str, list[str]] = defaultdict(list)
    is_read, sampled = not _outwait_older_readers(db), []
    for table in tables:
        if not _renew_statistics(db, table):
            sampled.append(table)
        if is_read:
            left["an older transaction or a replica may still read it"].append(table)
        elif db.value("SELECT pg_total_relation_size(to_regclass($1))", table) > LARGEST_BYTES:
            left[f"rewriting a table of over {LARGEST_BYTES / 1e6:g} MB would keep its readers waiting"].append(table)
        elif not _rewrite(db, table):
            left["another session holds a lock, or the server could not rewrite them"].append(table)
    for kept in left.values():
        db.execute(f"VACUUM (SKIP_LOCKED) {', '.join(kept)}")  # So that at least the space is used again.
    problems = [
        f"The record may stay in table files, as {cause}. At a quiet time, run: VACUUM FULL {', '.join(kept)};"
        for cause, kept in left.items()
    ]
    problems += [
        f"pg_stats may show the record's values until {db.shown_name(table)} has rows again." for table in sampled
    ]
    if problems:
        raise Failure("\n".join(problems))


def _outwait_older_readers(db: Database) -> bool:
    """While there is one, a rewrite would copy the deleted rows too."""
    now = db.value("SELECT CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text)")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while db.query(_OLDER_READERS, now):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _rewrite(db: Database, table: str) -> bool:
    """A role that does not own the table gets only a notice, so the file tells whether it worked."""
    file = "SELECT pg_relation_filenode(to_regclass($1))"
    before = db.value(file, table)
    try:
        db.execute(f"VACUUM FULL {table}")
    except psycopg.OperationalError:
        return False
    return bool(db.value(file, table) != before)


def _renew_statistics(db: Database, table: str) -> bool:
    """They have sample values. ANALYZE leaves those of an empty table, but setting a column's type drops them."""
    db.analyze(table)
    if db.finds_any(f"SELECT 1 FROM {table}"):
        return True
    changes = db.query(
        "SELECT format('ALTER %I TYPE %s', a.attname, format_type(atttypid, atttypmod))"
        " || CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || CAST(attcollation AS regcollation) END"
        " FROM pg_attribute AS a JOIN pg_stats AS s ON s.attname = a.attname"
        ' WHERE attrelid = to_regclass($1) AND format(\'"%s"."%s"\', schemaname, tablename) = $1'
        " AND (most_common_vals IS NOT NULL OR histogram_bounds IS NOT NULL)",
        table,
    )
    try:
        if changes:
            db.execute(f"ALTER TABLE {table} {', '.join(change for (change,) in changes)}")
    except (psycopg.OperationalError, psycopg.NotSupportedError):  # It is locked, or a view reads the column.
        return False
    return True
