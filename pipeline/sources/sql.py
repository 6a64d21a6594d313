"""Any database that SQLAlchemy can reach."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from pipeline.definition.sources import SqlSource
from pipeline.errors import Failure, Invalid
from pipeline.records import Coverage
from pipeline.sources.pull import Chunk, Pull, Request, Stream
from pipeline.store.source_databases import database_file, file_digest, file_stamp, snapshot
from pipeline.values import as_text, as_utc

_TIME_LOOKBACK = timedelta(hours=1)
_NUMBER_LOOKBACK = 100
_WIDEST_OFFSET_GAP = timedelta(hours=26)
_TYPE_FAMILIES: dict[str, Any] = {
    "boolean": sa.Boolean,
    "integer": sa.Integer,
    "float": sa.Float,
    "decimal": sa.Numeric,
    "timestamp": sa.DateTime,
    "date": sa.Date,
    "json": sa.JSON,
    "text": sa.String,
}


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, OSError, Failure) as error:
        if isinstance(error, Invalid):
            raise
        # The driver's own words, without SQLAlchemy's echo of the statement, and without a quoted value.
        cause = str(getattr(error, "orig", error)).strip().splitlines()[0].partition(" with text ")[0]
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
        with _reading(request.source):
            file = database_file(url, request.workspace.root)
            # With a cursor, hashing the whole file would cost more than the pull.
            hashed = None if settings.cursor else file
            stamp, contents = (file_stamp(hashed), file_digest(hashed)) if hashed else (None, None)
            if hashed and contents == request.validator and file_stamp(hashed) == stamp:
                pull = Pull(request.cursor)
            else:
                pull = SqlPull(settings, request, opened.enter_context(snapshot(url, file)))
        yield pull
    # If the file changed meanwhile, the digest may not be that of what was read.
    pull.validator = contents if hashed and hashed.exists() and file_stamp(hashed) == stamp else None


class SqlPull(Pull):
    def __init__(self, settings: SqlSource, request: Request, connection: sa.Connection) -> None:
        self._inspector = sa.inspect(connection)
        tables = [*self._inspector.get_table_names(), *self._inspector.get_view_names()]
        super().__init__(cursor=dict(request.cursor or {}), streams=tables)
        self._settings = settings
        self._request = request
        self._connection = connection

    def read(self, stream: str) -> Stream | None:
        schema, _, name = ("", "", stream) if stream in self.streams else stream.rpartition(".")
        with _reading(self._request.source), warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            if not self._inspector.has_table(name, schema or None):
                return None
            declared = self._inspector.get_columns(name, schema or None)
            columns = {column["name"]: _family(column["type"]) for column in declared}
            # Untyped columns, so that SQLAlchemy converts nothing.
            table = sa.table(name, *(sa.column(column) for column in columns), schema=schema or None)
            newer = self._newer_rows(stream, table)
        query = sa.select(table) if newer is None else sa.select(table).where(newer)
        coverage: Coverage = "complete" if newer is None else "partial"
        return Stream(coverage, self._chunks(query, list(columns)), columns, overlaps=newer is not None)

    def _chunks(self, query: sa.Select[Any], columns: list[str]) -> Iterator[Chunk]:
        import pyarrow as pa

        from pipeline.sources.text import text_array

        size = self._request.workspace.settings.chunk_rows
        with (
            _reading(self._request.source),
            self._connection.execute(query.execution_options(yield_per=size)) as result,
        ):
            for rows in result.partitions():
                yield Chunk(pa.table([text_array(values) for values in zip(*rows, strict=True)], names=columns))

    def _newer_rows(self, stream: str, table: sa.TableClause) -> sa.ColumnElement[bool] | None:
        """Move the table's cursor, and return the condition for the rows from the old one on."""
        setting = self._settings.cursor
        name = setting.get(stream) if isinstance(setting, dict) else setting
        if name is None:
            return None
        if name not in table.c:
            raise Invalid(f"The cursor of source {self._request.source} is {name}, and {stream} has no such column.")
        column = table.c[name]
        newest = self._connection.scalar(sa.select(sa.func.max(column)))
        if newest is None:
            return None
        self.cursor[stream] = self._position(name, newest)
        if (position := (self._request.cursor or {}).get(stream)) is None:
            return None
        # A row with no value can never be passed by the cursor, so it is always read.
        return sa.or_(column >= sa.literal(self._start(position, newest)), column.is_(None))

    def _position(self, column: str, newest: Any) -> str | None:
        if isinstance(newest, int | float | Decimal):
            return as_text(newest)
        try:
            time = newest if isinstance(newest, datetime) else datetime.fromisoformat(str(newest))
        except ValueError:
            raise Invalid(f"The cursor column {column} must hold numbers or ISO 8601 times.") from None
        # One mistyped year must not put the cursor beyond every row to come.
        return (
            as_utc(time) if as_utc(time) <= self._request.now else self._request.now - _WIDEST_OFFSET_GAP
        ).isoformat()

    def _start(self, position: str, newest: Any) -> Any:
        lookback = self._settings.lookback
        if isinstance(newest, int | float | Decimal):
            behind = lookback.total_seconds() if isinstance(lookback, timedelta) else lookback
            return int(Decimal(position) // 1) - int(_NUMBER_LOOKBACK if behind is None else behind)
        if isinstance(lookback, int) and lookback:
            raise Invalid(f"The lookback of source {self._request.source} needs a unit, such as 10m.")
        start = datetime.fromisoformat(position) - (_TIME_LOOKBACK if lookback is None else lookback or timedelta())
        if isinstance(newest, datetime):
            return start.replace(tzinfo=None) if newest.tzinfo is None else start
        if isinstance(newest, date):
            return start.date()
        # Times kept as text compare as text, which is only sound for their date part, give or take offsets.
        return (start - _WIDEST_OFFSET_GAP).date().isoformat()


def _family(declared: sa.types.TypeEngine[Any]) -> str:
    """VARCHAR(40) becoming TEXT is no drift."""
    return next((name for name, kind in _TYPE_FAMILIES.items() if isinstance(declared, kind)), "other")
