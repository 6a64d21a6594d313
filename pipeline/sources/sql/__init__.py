"""The source type `sql`: any database that SQLAlchemy can reach."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from pipeline.definition.settings import Duration
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.sources.lookback import Lookback
from pipeline.sources.origin import Origin
from pipeline.sources.paths import from_workspace
from pipeline.sources.pull import Pull, Request
from pipeline.sources.source import Source
from pipeline.store.source.source_files import engine_of


class SqlSource(Source):
    type: Literal["sql"]
    url: str
    """A SQLAlchemy URL. A relative SQLite or DuckDB path starts at the workspace."""
    cursor: str | dict[str, str] | None = None
    """A column that grows with each new or edited row, or one such column per source table."""
    lookback: Lookback = None
    """How far behind the cursor a pull starts: by default 1h for times, and the last 100 rows for numbers."""
    timeout: Duration = timedelta(seconds=30)
    """How long to wait for a lock that another connection holds."""
    isolation: str | None = None
    """A level such as READ COMMITTED. By default, one that gives a snapshot and blocks no writer."""
    only: tuple[str, ...] = ()
    """Postgres tables to read without the rows of the tables that inherit from them."""

    streams = "named"
    incidental = ("timeout",)

    def open(self, request: Request) -> AbstractContextManager[Pull]:
        from pipeline.sources.sql.sql_pull import open_sql

        return open_sql(self, request)

    def may_use_pandas(self, workspace: Workspace) -> bool:
        """The drivers of some warehouses do."""
        with suppress(Failure):  # It is reported when the source is opened.
            return not re.match(r"(sqlite|postgresql|mysql|mariadb)[:+]", workspace.expand(self.url))
        return True

    def location(self, workspace: Workspace) -> str:
        found = re.match(r"(?:sqlite|duckdb)[+\w]*:///([^?]*)", workspace.expand(self.url))
        return found[1] if found else ""

    def stand_in(self, file: Path | str) -> Source:
        if isinstance(file, str):
            raise Invalid("Only a file on this machine can stand in for a database.", "Download it first.")
        return SqlSource(type="sql", url=f"sqlite:///{file}")

    @property
    def comes_in_parts(self) -> bool:
        return bool(self.cursor)

    def cursor_columns(self, streams: Iterable[str]) -> dict[str, str]:
        named = dict.fromkeys(streams, self.cursor) if isinstance(self.cursor, str) else self.cursor or {}
        return dict(named)

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any]:
        engine, typed = "", location
        if re.match("(sqlite|duckdb):///", location):
            engine, _, typed = location.partition(":///")
        if "://" not in typed:
            path = from_workspace(root, typed)
            location = f"{engine or engine_of(root / path)}:///{path}"
        return {"type": "sql", "url": location}

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        from pipeline.sources.sql.sql_origin import explore_database

        return explore_database(self.model_copy(update={"cursor": None}), origin, request)
