"""A dry run's store on Postgres: all that it writes are temporary tables, which go when the connection does."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from pipeline.errors import Busy, Failure
from pipeline.store.journal import JOURNAL_TABLES
from pipeline.store.ownership import INVENTORY, DatabaseObject, Inventory
from pipeline.store.postgres.postgres_database import Postgres, connect
from pipeline.store.production import Production
from pipeline.store.scratch import LentConnection, Scratch
from pipeline.store.sql_text import quote

# Well within the time that a promotion waits for a lock.
_LOOK_SECONDS = 0.3
_LOOKOUT_END_SECONDS = 5
_END_IF_IN_THE_WAY = """
SELECT pg_terminate_backend(%(pid)s)
WHERE EXISTS (SELECT FROM pg_locks WHERE NOT granted AND %(pid)s = ANY(pg_blocking_pids(pid)))
"""


class _FirstInventory(Inventory):
    """Before the first run, the real schema may already have other people's objects."""

    def require_free(self, wanted: Iterable[DatabaseObject]) -> None:
        schema = quote(self._db.dataset)
        super().require_free(DatabaseObject(kind, f"{schema}.{name.partition('.')[2]}") for kind, name in wanted)


class PostgresScratch(Scratch, Postgres):
    def __init__(self, url: str, dataset: str) -> None:
        self._production, self._is_first = dataset, False
        self._closed, self._gave_way = threading.Event(), False
        self._lookout = threading.Thread(target=self._give_way, daemon=True)
        super().__init__(url, dataset, write=True, wait=0)

    def _begin(self, wait: float) -> None:
        self._process = self._connection.info.backend_pid
        self._lookout.start()
        tables = self._tables_of_production()
        self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ WRITE")
        # Before the snapshot is taken, since to an older one a table that was rewritten looks empty.
        for name in tables:
            self.execute(f"LOCK TABLE {self.published(name)} IN ACCESS SHARE MODE")
        if not self.value("SELECT has_database_privilege(current_database(), 'TEMPORARY')"):
            raise Failure("A dry run needs temporary tables.", "Grant the role TEMPORARY on the database.")
        self.execute("CREATE TEMPORARY TABLE _scratch ()")
        self._temporary = self.value("SELECT nspname FROM pg_namespace WHERE oid = pg_my_temp_schema()")
        self._copy_journal()

    def _tables_of_production(self) -> list[str]:
        if not Production(self).exists:
            return []
        if not self.exists(self.published(INVENTORY)):  # Format 1
            found = "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind = 'r'"
            tables = [name for (name,) in self.query(found, quote(self.dataset))]
            return [name for name in tables if self.may_read(self.published(name))]
        return [name for name in self.inventory.names(self.published, "table") if name != INVENTORY]

    def _copy_journal(self) -> None:
        real = {name: Postgres.journal(self, name) for name in (*JOURNAL_TABLES, "saved_files")}
        present = {name: table for name, table in real.items() if self.exists(table)}
        if not present.keys() >= set(JOURNAL_TABLES):  # Then they are someone else's.
            present = {}
        self.sees_staging = all(map(self.may_read, present.values()))
        if not self.sees_staging:
            self._waiting = []
            return
        self._waiting = Postgres.change_sets(self)
        for name, table in present.items():
            self._copy(table, self.journal(name))
            self.inventory.record("table", self.journal(name))

    def copy_production(self) -> None:
        real = {name: self.published(name) for name in self._tables_of_production()}
        self._production, self._is_first = self._temporary, not real
        for name, table in real.items():
            self._copy(table, self.published(name))

    @property
    def inventory(self) -> Inventory:
        return _FirstInventory(self) if self._is_first else super().inventory

    def _copy(self, table: str, target: str) -> None:
        self.execute(f"CREATE TABLE {target} (LIKE {table} INCLUDING INDEXES INCLUDING STORAGE)")
        self.execute(f"INSERT INTO {target} SELECT * FROM {table}")
        self.analyze(target)

    def _give_way(self) -> None:
        """A promotion that alters a table must wait for its readers, and would fail if this one stayed."""
        with suppress(psycopg.Error):
            if not self._closed.wait(_LOOK_SECONDS):
                with connect(self._parameters) as connection:
                    while not self._gave_way and not self._closed.wait(_LOOK_SECONDS):
                        self._gave_way = bool(connection.execute(_END_IF_IN_THE_WAY, {"pid": self._process}).fetchone())

    def close(self) -> None:
        self._closed.set()
        if self._lookout.is_alive():
            self._lookout.join(_LOOKOUT_END_SECONDS)
        super().close()
        if self._gave_way:
            raise Busy(f"The dry run of {self.dataset} gave way to a change of production's tables. Try it again.")

    def published(self, name: str) -> str:
        return f"{quote(self._production)}.{quote(name)}"

    def as_stored_in_view(self, name: str) -> str:
        return Postgres.published(self, name)

    def journal(self, name: str) -> str:
        return f"{quote(self._temporary)}.{quote(f'_journal_{name}')}"

    def staged(self, name: str) -> str:
        return f"{quote(self._temporary)}.{quote(f'_s_{name}')}"

    def create_staged(self, name: str, definition: str) -> None:
        self.execute(f"CREATE TABLE {self.staged(name)} ({definition})")

    def act_as_owner_of(self, table: str) -> None:
        """The copy is this role's own."""

    def grant(self, readers: str | None, *, instead_of: str | None = None) -> None:
        if readers:
            self.require_role(readers)

    @contextmanager
    def blaming(self, failure: Callable[[str], Exception]) -> Iterator[None]:
        """The run goes on after such an error, and so must the transaction."""
        with super().blaming(failure), self.savepoint():
            yield

    def expectation_connection(self) -> dict[str, Any]:
        def recover() -> None:
            if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                self._connection.execute("ROLLBACK TO lent")

        self.execute("SAVEPOINT lent")
        lent = LentConnection(self._connection, rollback=recover, cursor=lambda: psycopg.Cursor(self._connection))
        return super().expectation_connection() | {"kwargs": {"creator": lambda: lent, "use_native_hstore": False}}
