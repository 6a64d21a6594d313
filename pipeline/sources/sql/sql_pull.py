"""Reads a database's tables from one snapshot, each from its cursor on."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa

from pipeline.definition.schema import Table
from pipeline.errors import Advice, Failure, Invalid
from pipeline.overlap import in_threads
from pipeline.quoting import error_kind, quoted
from pipeline.records import Coverage
from pipeline.sources.pull import Chunk, Pull, Request, Stream
from pipeline.sources.sql import SqlSource
from pipeline.sources.sql.sql_cursor import SqlCursor
from pipeline.store.source.source_databases import SourceColumn, SourceDatabase, SourceTable
from pipeline.store.source.source_dialects import dialect_of
from pipeline.store.source.source_files import database_digests, database_file, file_stamp

_USUAL_RECORD_BYTES = 200
# So few Python values stay in the processor's cache, and their memory is used again.
_FETCHED_ROWS = 5000


@contextmanager
def _reading(source: str, *, rows: bool = True) -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, OSError, Failure) as error:
        if isinstance(error, Invalid):
            raise
        # The driver's own words, without SQLAlchemy's echo of the statement, and without a quoted value.
        cause = str(getattr(error, "orig", error)).strip().splitlines()[0].partition(" with text ")[0]
        if rows and not isinstance(error, Failure):
            cause = quoted(cause, error_kind(getattr(error, "orig", error)))
        raise Failure(
            f"The source {source} cannot be read: {cause}.",
            Advice.retrying("Check that the source is in place, whole and reachable."),
        ) from error


@contextmanager
def open_sql(settings: SqlSource, request: Request) -> Iterator[Pull]:
    try:
        url = sa.make_url(request.workspace.expand(settings.url))
        url.get_dialect().import_dbapi()
    except (sa.exc.ArgumentError, ValueError, ImportError) as error:
        raise Invalid(f"The url of source {request.source} cannot be used: {error}") from None
    with ExitStack() as opened:
        with _reading(request.source, rows=False):
            file = database_file(url, request.workspace.root)
            # With a cursor, hashing the whole file would cost more than the pull.
            hashed = None if settings.cursor else file
            stamp, contents = (file_stamp(hashed), database_digests(hashed)) if hashed else (None, None)
            if hashed and contents == request.validator and file_stamp(hashed) == stamp:
                pull = Pull(request.cursor)
            else:
                snapshot = dialect_of(url).snapshot(url, file, settings.timeout, settings.isolation)
                pull = SqlPull(settings, request, opened.enter_context(snapshot))
                pull.likely_records = hashed.stat().st_size // _USUAL_RECORD_BYTES if hashed else 0
        yield pull
    # If the file changed meanwhile, the digest may not be that of what was read.
    pull.validator = contents if hashed and hashed.exists() and file_stamp(hashed) == stamp else None


class SqlPull(Pull):
    def __init__(self, settings: SqlSource, request: Request, database: SourceDatabase) -> None:
        super().__init__(cursor=dict(request.cursor or {}), streams=database.names)
        self.database = database
        self.settings = settings
        self._request = request
        # By table, the condition for the rows that are read. None for all.
        self._conditions: dict[str, sa.ColumnElement[bool] | None] = {}

    @contextmanager
    def _asking(self) -> Iterator[None]:
        # SQLAlchemy warns of each type that it does not know.
        quietly = warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning)
        with _reading(self._request.source), self.database.attempt(), quietly:
            yield

    def columns(self, stream: str) -> dict[str, SourceColumn]:
        with self._asking():
            table = self.database.table(stream)
        return table.columns if table else {}

    def read(self, stream: str) -> Stream | None:
        self._request.progress(f"asking for {stream}")
        with self._asking():
            if not (table := self._table(stream)):
                return None
            newer = self._wanted(stream, table)
        query = table.rows if newer is None else table.rows.where(newer)
        coverage: Coverage = "complete" if newer is None else "partial"
        families = {name: column.family for name, column in table.columns.items()}
        chunks = self._chunks(stream, table, query)
        return Stream(coverage, chunks, families, overlaps=newer is not None, follows_parents=True)

    def _table(self, stream: str) -> SourceTable | None:
        return self.database.table(stream, only=stream in self.settings.only)

    def _wanted(self, stream: str, table: SourceTable) -> sa.ColumnElement[bool] | None:
        """The rows from the cursor on, and all those that a parent in this pull replaces."""
        if stream not in self._conditions:
            self._conditions[stream] = self._newer_rows(stream, table)
            for child, parent in (pair for pair in self._request.replaced if pair[0].stream == stream):
                if (wanted := self._conditions[stream]) is not None:
                    more = self._children(table, child, parent)
                    self._conditions[stream] = None if more is None else sa.or_(wanted, more)
        return self._conditions[stream]

    def _children(self, table: SourceTable, child: Table, parent: Table) -> sa.ColumnElement[bool] | None:
        """Those of the parents that are read, and maybe more. None unless the database can tell them as a run does."""
        assert child.replaced_with
        if child.stream == parent.stream:
            pairs = {name: name for name in parent.source_key}
        elif child.clean or parent.clean:
            return None
        else:
            pairs = {child.inputs.get(c, ""): parent.inputs.get(p, "") for c, p in child.replaced_with.pairs.items()}
        parents = self._table(parent.stream)
        if not pairs or not parents or (read := self._wanted(parent.stream, parents)) is None:
            return None
        conditions = []
        for name, held in pairs.items():
            own, theirs = table.columns.get(name), parents.columns.get(held)
            if not own or not theirs or own.family != theirs.family:
                return None
            # A column of SQLite that has no type may hold one value both as a number and as text.
            left, right = (sa.cast(c.stored, sa.String) if c.family == "other" else c.stored for c in (own, theirs))
            conditions.append(left.in_(parents.rows.with_only_columns(right).where(read).correlate(None)))
        return sa.and_(*conditions)

    def _chunks(self, stream: str, table: SourceTable, query: sa.Select[Any]) -> Iterator[Chunk]:
        import pyarrow as pa

        from pipeline.sources.sql.sql_columns import from_csv, from_values
        from pipeline.sources.typed_columns import as_texts

        forms, fetched = [column.form for column in table.columns.values()], 0
        size = min(self._request.workspace.settings.chunk_rows, _FETCHED_ROWS)
        with _reading(self._request.source):
            if copied := self.database.copy(query, size):
                batches: Iterator[list[pa.Array]] = in_threads(
                    from_csv, ((lines, copied.kinds) for lines in copied.batches)
                )
            else:
                columns = self.database.fetch_columns(table, query, size)
                batches = (list(map(from_values, batch, forms)) for batch in columns)
            for arrays in batches:
                records = pa.table(arrays, names=list(table.columns))
                fetched += len(records)
                self._request.progress(f"{fetched:,} rows of {stream} fetched")
                yield Chunk(records if self._request.read_by else as_texts(records))

    def _newer_rows(self, stream: str, table: SourceTable) -> sa.ColumnElement[bool] | None:
        """Move the table's cursor, and return the condition for the rows from the old one on."""
        if (name := self.settings.cursor_columns([stream]).get(stream)) is None:
            return None
        if name not in table.columns:
            raise Invalid(
                f"The cursor of source {self._request.source} is {name}, and {stream} has no such column.",
                "Correct the cursor. If the source has renamed that column, `lockgate adopt` does so.",
            )
        cursor = SqlCursor(self.database, table, name, self.settings.lookback)
        if (position := cursor.next_position(self._request.now)) is None:
            self.cursor.pop(stream, None)
            return None
        self.cursor[stream] = position
        if (earlier := (self._request.cursor or {}).get(stream)) is None:
            return None
        if cursor.was_overtaken(earlier):
            self.warnings.append(
                f"The rows of {stream} behind its cursor have changed, as they do when {name} starts again,"
                " so the whole table was read."
            )
            return None
        return cursor.rows_from(earlier)
