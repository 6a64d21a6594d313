"""Any database that SQLAlchemy can reach."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa

from pipeline.collector import rarely_collecting
from pipeline.definition.sources import SqlSource
from pipeline.errors import Failure, Invalid
from pipeline.quoting import error_kind, quoted
from pipeline.records import Coverage
from pipeline.sources.pull import Chunk, Pull, Request, Stream
from pipeline.sources.sql_cursor import SqlCursor
from pipeline.store.source_databases import database_file, fetch, file_digest, file_stamp, snapshot

_USUAL_RECORD_BYTES = 200
# So few Python values stay in the processor's cache, and their memory is used again.
_FETCHED_ROWS = 5000
_TYPE_FAMILIES: dict[str, Any] = {
    "boolean": sa.Boolean,
    "integer": sa.Integer,
    "float": sa.Float,
    "decimal": sa.Numeric,
    "timestamp": sa.DateTime,
    "date": sa.Date,
    "json": sa.JSON,
    "text": sa.String,
    "binary": sa.LargeBinary,
}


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
            "Check that the source is in place, whole and reachable. The next run tries again.",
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
            stamp, contents = (file_stamp(hashed), file_digest(hashed)) if hashed else (None, None)
            if hashed and contents == request.validator and file_stamp(hashed) == stamp:
                pull = Pull(request.cursor)
            else:
                pull = SqlPull(settings, request, opened.enter_context(snapshot(url, file)))
                pull.likely_records = hashed.stat().st_size // _USUAL_RECORD_BYTES if hashed else 0
        yield pull
    # If the file changed meanwhile, the digest may not be that of what was read.
    pull.validator = contents if hashed and hashed.exists() and file_stamp(hashed) == stamp else None


class SqlPull(Pull):
    def __init__(self, settings: SqlSource, request: Request, connection: sa.Connection) -> None:
        self.inspector = sa.inspect(connection)
        tables = [*self.inspector.get_table_names(), *self.inspector.get_view_names()]
        super().__init__(cursor=dict(request.cursor or {}), streams=tables)
        self._settings = settings
        self._request = request
        self._connection = connection

    def read(self, stream: str) -> Stream | None:
        schema, _, name = ("", "", stream) if stream in self.streams else stream.rpartition(".")
        with _reading(self._request.source), warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            if not self.inspector.has_table(name, schema or None):
                return None
            declared = self.inspector.get_columns(name, schema or None)
            columns = {column["name"]: _family(column["type"]) for column in declared}
            # Untyped columns, so that SQLAlchemy converts nothing.
            table = sa.table(name, *(sa.column(column) for column in columns), schema=schema or None)
            newer = self._newer_rows(stream, table)
        query = sa.select(table) if newer is None else sa.select(table).where(newer)
        coverage: Coverage = "complete" if newer is None else "partial"
        return Stream(coverage, self._chunks(query, columns), columns, overlaps=newer is not None)

    def _chunks(self, query: sa.Select[Any], columns: dict[str, str]) -> Iterator[Chunk]:
        import pyarrow as pa

        from pipeline.sources.text import decoded_array, text_array

        readers = [text_array if family == "binary" else decoded_array for family in columns.values()]
        with _reading(self._request.source), rarely_collecting():
            for rows in fetch(self._connection, query, min(self._request.workspace.settings.chunk_rows, _FETCHED_ROWS)):
                arrays = [read(values) for read, values in zip(readers, zip(*rows, strict=True), strict=True)]
                yield Chunk(pa.table(arrays, names=list(columns)))

    def _newer_rows(self, stream: str, table: sa.TableClause) -> sa.ColumnElement[bool] | None:
        """Move the table's cursor, and return the condition for the rows from the old one on."""
        setting = self._settings.cursor
        name = setting.get(stream) if isinstance(setting, dict) else setting
        if name is None:
            return None
        if name not in table.c:
            raise Invalid(f"The cursor of source {self._request.source} is {name}, and {stream} has no such column.")
        cursor = SqlCursor(self._connection, table.c[name], self._settings.lookback)
        if (position := cursor.next_start(self._request.now)) is None:
            return None
        self.cursor[stream] = position
        start = (self._request.cursor or {}).get(stream)
        return None if start is None else cursor.rows_from(start)


def _family(declared: sa.types.TypeEngine[Any]) -> str:
    """VARCHAR(40) becoming TEXT is no drift."""
    return next((name for name, kind in _TYPE_FAMILIES.items() if isinstance(declared, kind)), "other")
