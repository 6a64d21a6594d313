"""What the engine asks of a database. All other SQL in the engine is common to SQLite and Postgres."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.store.background import Background
from pipeline.store.damage import Structure
from pipeline.store.load_tallies import Tallies
from pipeline.store.ownership import DatabaseObject, Inventory, split_name
from pipeline.store.shapes import Contract, Shape
from pipeline.store.sql_text import literal, names, placeholders, quote
from pipeline.values import ColumnType, Row, digest, plain_row, timestamp_text
from pipeline.watchdog import heartbeat

if TYPE_CHECKING:
    import pyarrow as pa

    from pipeline.store.state import State

Record = tuple[Any, ...]


def index_name(table: str, columns: Sequence[str]) -> str:
    """Both names are full ones."""
    return f'{split_name(table)[0]}."_index_{digest(table, columns)[:16]}"'


class Database(ABC):
    """One connection to one dataset's production, change sets and run records.

    Parameters are written $1, $2 and so on. Outside `transaction()` each statement commits by itself.
    """

    NAME: ClassVar[str]
    TYPES: ClassVar[Mapping[ColumnType, str]]
    # Significant digits that a decimal keeps exactly.
    DECIMAL_DIGITS: ClassVar[int]
    DECIMALS_ARE_FLOATS: ClassVar[bool] = False
    # Jinja macros for SQL files, as format strings over the macro's arguments.
    MACROS: ClassVar[Mapping[str, str]]
    # The changes of type that each database spells its own way, for `conversions.py`.
    CONVERSIONS: ClassVar[Mapping[tuple[ColumnType, ColumnType], str]]
    ERRORS: ClassVar[type[Exception]]
    # Whether it answers a query that makes no sense, such as the sum of a text, and does not refuse it.
    TAKES_SLIPS: ClassVar[bool] = False
    # A number that tells a row from the others in its table, until the row is updated.
    ROW_ADDRESS: ClassVar[str]
    # Whether it can have foreign keys without checking each row that is written.
    DECLARES_FOREIGN_KEYS: ClassVar[bool] = False
    # Whether it can keep sensitive values from some of its readers.
    CAN_MASK: ClassVar[bool] = False

    dataset: str
    writable: bool
    # Whether another process can see the open change set.
    admits_other_processes = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check_access(self, readers: str | None) -> None:
        """Raise if a run would lack a permission or a role. It changes nothing."""

    @abstractmethod
    def cancel(self) -> None:
        """From another thread: end the statement that is under way."""

    @abstractmethod
    def is_locked(self) -> bool:
        """Whether a writer has the dataset's lock. For a reader to ask."""

    # Statements

    @cached_property
    def background(self) -> Background:
        return Background()

    def _before_statement(self) -> None:
        self.background.wait()
        heartbeat()  # It also keeps out a run that has been given up.

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies()

    def execute(self, sql: str, *parameters: object) -> int:
        """Returns how many rows it changed."""
        changed = self._execute(sql, parameters)
        self.tallies.note_statement(sql, changed)
        return changed

    @abstractmethod
    def _execute(self, sql: str, parameters: Sequence[object]) -> int: ...

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._execute_many(sql, rows)
        self.tallies.note_statement(sql, len(rows))

    @abstractmethod
    def _execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    @abstractmethod
    def query(self, sql: str, *parameters: object) -> list[Record]: ...

    @abstractmethod
    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Iterator[list[Record]]:
        """Read a result of any length. Other statements may run between batches."""

    @abstractmethod
    def column_names(self, relation: str) -> list[str]:
        """A user's SQL must pass here before it runs, since only here a name in double quotes is sure to be a name."""

    @abstractmethod
    def offset_of_mistake(self, relation: str) -> int | None:
        """The offset in the query's text of the word that the database rejects. None if that cannot be told."""

    def load(self, table: str, rows: "pa.Table") -> None:
        """Bulk insert into a table of the open change set. Not in a transaction."""
        # A column without any value need not be sent, but an insert takes at least one.
        filled = [name for name in rows.column_names if rows[name].null_count < len(rows)]
        self._load(table, rows.select(filled or [0]))
        self.tallies.note_load(table, rows)

    @abstractmethod
    def _load(self, table: str, rows: "pa.Table") -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Any]:
        """All or nothing. On a read-only connection: one snapshot."""

    @abstractmethod
    def savepoint(self) -> AbstractContextManager[Any]:
        """All or nothing, without locking more than the statements inside need."""

    @abstractmethod
    def explain(self, error: Exception) -> str:
        """A database error in one line that quotes no row."""

    @abstractmethod
    def blames_statement(self, error: Exception) -> bool:
        """Whether the statement itself is at fault, and not the disk, the connection or a lock."""

    @contextmanager
    def blaming(self, failure: Callable[[str], Exception]) -> Iterator[None]:
        """For a user's SQL: an error in the statement itself becomes that failure."""
        try:
            yield
        except self.ERRORS as error:
            if not self.blames_statement(error):
                raise
            raise failure(self.explain(error)) from None

    def only_reading(self) -> AbstractContextManager[None]:
        """Wraps a user's SELECT, for a database in which that could call a function that writes."""
        return nullcontext()

    def joining_in_bulk(self, *, in_order: bool) -> AbstractContextManager[None]:
        """In a transaction, wraps joins of which each side may be large whatever the statistics say."""
        return nullcontext()

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def finds_any(self, sql: str, *parameters: object) -> bool:
        """Whether a query gives a row. It stops at the first."""
        return bool(self.query(f"{sql} LIMIT 1", *parameters))

    def each_row(self, sql: str, *parameters: object) -> Iterator[Record]:
        """Like `batches`, one row at a time."""
        return chain.from_iterable(self.batches(sql, *parameters))

    def count_where(self, rows: str, conditions: Sequence[str]) -> list[int]:
        """How many rows of a FROM clause meet each condition, in one pass."""
        counts = ", ".join(f"count(CASE WHEN {condition} THEN 1 END)" for condition in conditions)
        return list(self.query(f"SELECT {counts} FROM {rows}")[0]) if conditions else []

    def read(self, rows: str, shape: Shape | None = None) -> Iterator[list[Record]]:
        """A table or view in batches. With a shape, that shape's columns in key order."""
        return self.batches(self._in_order(rows, shape) if shape else f"SELECT * FROM {rows} AS t")

    def _in_order(self, rows: str, shape: Shape, order: str | None = None, values: str = "") -> str:
        order = self.key_order(shape) if order is None else order
        return f"SELECT {values or names(shape.columns)} FROM {rows} AS t" + (f" ORDER BY {order}" if order else "")

    @abstractmethod
    def read_plain(self, rows: str, shape: Shape, order: str | None = None) -> Generator["pa.Table", None, None]:
        """As plain values, by default in key order. No other statement may run until the generator is closed."""

    def can_take_from(self, source: "Database") -> bool:
        """Whether `take_table` works."""
        return False

    def take_table(self, source: "Database", table: str, key: Sequence[str]) -> tuple[int, bool]:
        """Fill a table from the source's of that name, in SQL. Returns how many rows, and whether all are the same."""
        raise NotImplementedError

    def read_whole(self, shape: Shape, rows: str) -> list[Row]:
        """A small table as plain values, in key order."""
        return [plain_row(row, shape.columns) for batch in self.read(rows, shape) for row in batch]

    def count_repeated(self, table: str, key: Sequence[str]) -> int:
        """How many rows share their key with another. It indexes the key."""
        self.create_index(table, key)
        self.analyze(table)
        repeats = f"SELECT count(*) AS n FROM {table} GROUP BY {names(key)} HAVING count(*) > 1"
        return int(self.value(f"SELECT sum(n) FROM ({repeats}) AS r") or 0)

    def insert(self, table: str, row: Row) -> None:
        self.execute(f"INSERT INTO {table} ({names(row)}) VALUES ({placeholders(len(row))})", *row.values())

    def insert_many(self, table: str, columns: Collection[str], rows: Sequence[Sequence[object]]) -> None:
        self.execute_many(f"INSERT INTO {table} ({names(columns)}) VALUES ({placeholders(len(columns))})", rows)

    def set_named(self, table: str, name: str, value: str | None) -> None:
        """In a table of names and values."""
        sql = f"INSERT INTO {table} VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self.execute(sql, name, value)

    # Where things are

    @abstractmethod
    def published(self, name: str) -> str:
        """The full name of a table or view in production."""

    @abstractmethod
    def as_stored_in_view(self, name: str) -> str:
        """The name by which a view in production refers to it."""

    @abstractmethod
    def staged(self, name: str) -> str:
        """The full name of a table of the open change set."""

    @abstractmethod
    def journal(self, name: str) -> str:
        """The full name of a table that staging keeps between runs."""

    @abstractmethod
    def shown_name(self, name: str) -> str:
        """A full name as a message gives it."""

    # Whose things are

    @property
    def inventory(self) -> Inventory:
        return Inventory(self)

    @abstractmethod
    def holder(self, kind: str, name: str) -> str | None:
        """The kind of the object, whoever made it, that keeps a new one of this kind from having this full name."""

    def has(self, kind: str, name: str) -> bool:
        """Whether an object of this very kind has this full name."""
        return self.holder(kind, name) == kind

    def exists(self, table: str) -> bool:
        """Whether anything, such as a view, has a table's full name."""
        return self.holder("table", table) is not None

    @abstractmethod
    def names_in_production(self) -> list[tuple[str, str]]:
        """The kind and bare name of each table and index that this user could have made. Format 1 listed none."""

    @abstractmethod
    def relations_in_production(self) -> list[str]:
        """The bare name of each table and view, whoever made it."""

    def tables_of_others(self, query: str, *parameters: object) -> list[str]:
        """The tables outside the dataset that a query would read, also through views."""
        return []

    def may_read(self, table: str) -> bool:
        return True

    def act_as_owner_of(self, table: str) -> None:
        """Take the role of the table's owner until the transaction ends, so that runs can use what is made here."""
        return

    @abstractmethod
    def companions(self, shape: Shape) -> list[DatabaseObject]:
        """The indexes, triggers and functions that come with a table's primary key and its append-only guard."""

    @abstractmethod
    def others_objects(self) -> list[str]:
        """What production has besides Lockgate's own, as "view NAME" and the like."""

    # Edits by hand

    @abstractmethod
    def watchers(self, table: str) -> list[DatabaseObject]:
        """What `watch` adds to a published table."""

    @abstractmethod
    def watch(self, table: str) -> None:
        """From now on, a write to the table leaves a mark in `_state`."""

    @abstractmethod
    def is_watched(self, table: str) -> bool: ...

    @abstractmethod
    def unwatched(self, tables: Iterable[str]) -> AbstractContextManager[None]:
        """In a transaction, wraps Lockgate's own writes to these tables."""

    @abstractmethod
    def structure(self, table: str) -> Structure:
        """Takes a full name."""

    @abstractmethod
    def is_view_of(self, name: str, sql: str) -> bool:
        """Whether a view in production still has this query."""

    # Change sets: one per run, so that a later run does not disturb one that is being reviewed

    @abstractmethod
    def change_sets(self) -> list[int]: ...

    @abstractmethod
    def open_change_set(self, run: int) -> None: ...

    @abstractmethod
    def drop_change_set(self, run: int) -> None: ...

    @abstractmethod
    def mark_reviewed(self, run: int) -> None:
        """Note that someone has looked at a change set. It needs no lock, and does nothing for who may not write."""

    @abstractmethod
    def reviewed_change_sets(self) -> list[int]: ...

    @abstractmethod
    def create_staged(self, name: str, definition: str) -> None: ...

    @abstractmethod
    def seal(self) -> str:
        """A token that any edit of the open change set alters. In a transaction, edits wait from here on."""

    @abstractmethod
    def expectation_connection(self) -> dict[str, Any]:
        """How Great Expectations gets a connection of its own that sees the candidate."""

    # Copies of files that wait to be published

    @abstractmethod
    def keep_file(self, name: str, path: Path) -> None: ...

    def sync_kept_files(self, names: Iterable[str]) -> None:
        """Make these outlast a power cut, where the commit does not see to that."""
        return

    @abstractmethod
    def kept_file(self, name: str) -> AbstractContextManager[Path]: ...

    @abstractmethod
    def kept_files(self) -> list[str]: ...

    @abstractmethod
    def drop_kept_files(self, names: Iterable[str]) -> None: ...

    # Schema

    @abstractmethod
    def create_table(self, shape: Shape) -> None:
        """A table in production, with its primary key and `_version`."""

    def filling(self, shape: Shape) -> AbstractContextManager[None]:
        """Wraps the first inserts into a table that this transaction has created."""
        return nullcontext()

    def create_index(self, table: str, columns: Sequence[str], *, unique: bool = False) -> None:
        """Takes a full name. It does nothing if the table has that index."""
        index = index_name(table, columns)
        kind = "UNIQUE INDEX" if unique else "INDEX"
        statement = f"CREATE {kind} IF NOT EXISTS {self.index_on(index, table)} ({names(columns)})"
        if table == self.published(split_name(table)[1]):
            self.inventory.create("index", index, statement)
        else:
            self.execute(statement)  # It comes and goes with its table in staging.

    @abstractmethod
    def index_on(self, index: str, table: str) -> str:
        """The words "INDEX_NAME ON TABLE_NAME", from full names."""

    @abstractmethod
    def alter_emptied(self, old: Shape, new: Shape) -> None:
        """Give an empty table other columns or another key, keeping analysts' indexes, triggers and grants."""

    @abstractmethod
    def declared_types(self, name: str) -> dict[str, str]:
        """The types of a published table's or view's columns, as `TYPES` spells them."""

    @abstractmethod
    def guard(self, shape: Shape, *, on: bool) -> None:
        """Have the database refuse updates and deletes, or stop it doing so. Readers must not wait for either."""

    @abstractmethod
    def dependents(self, name: str, dropped: Sequence[str], retyped: Sequence[str]) -> list[str]:
        """The objects, as "view NAME" and the like, that this change to a table or view would break."""

    @abstractmethod
    def attachments(self, name: str) -> list[str]:
        """Analysts' objects, such as "trigger NAME", that would be dropped along with this table or view."""

    def declared_keys(self, name: str) -> list[ForeignKey]:
        """The foreign keys of a table in production."""
        return []

    def declare_keys(self, name: str, keys: Sequence[ForeignKey]) -> None:
        """Replace a table's foreign keys. Only with `DECLARES_FOREIGN_KEYS`."""
        raise NotImplementedError

    @abstractmethod
    def foreign_keys_in_the_way(self, old: Shape, new: Shape | None) -> list[str]:
        """The foreign keys of analysts' tables that would break if this table were rebuilt or dropped."""

    def unenforced_keys_to(self, name: str) -> list[tuple[str, ForeignKey]]:
        """Analysts' tables, each with a foreign key to this one that the database would let a promotion break."""
        return []

    def minding_foreign_keys(self) -> AbstractContextManager[None]:
        """Wraps a promotion's writes, and refuses if the database objects for the sake of an analyst's table."""
        return nullcontext()

    @abstractmethod
    def replacing_views(self, old: Contract, new: Contract) -> AbstractContextManager[None]:
        """Wraps the changes to tables: views in their way go before, and the new views come after."""

    @abstractmethod
    def describe(self, contract: Contract) -> None: ...

    @abstractmethod
    def grant(self, readers: str | None, *, instead_of: str | None = None) -> None:
        """Let a role read Lockgate's tables and views in production."""

    def mask(self, contract: Contract, state: "State", version: int, *, instead_of: str | None = None) -> None:
        """Let the masked readers see what is cleared at this version, and no more. It comes after `grant`."""
        return

    def empty_masks(self, old: Contract) -> None:
        """Make the masked readers' views read nothing until `mask`, so that they block no change to a table."""
        return

    def check_masked_readers(self, contract: Contract, *, is_granted: bool) -> None:
        """Raise if they could get round the masks. With `is_granted`, production's grants are this contract's."""
        return

    @abstractmethod
    def unrecorded_change_tables(self) -> list[str]:
        """The full names of change sets' tables that format 1 left beside the journal."""

    @abstractmethod
    def redeclare_decimals(self, name: str) -> bool:
        """Give a table of format 1 today's type for decimals. Returns whether that changes their arithmetic."""

    @abstractmethod
    def compact(self, unconcerned: Sequence[str]) -> None:
        """Leave no trace of deleted rows in the database's files, or raise a `Failure` that says what is left.

        It need not touch the `unconcerned` tables of production.
        """

    def column_definitions(self, columns: Mapping[str, ColumnType]) -> str:
        return ", ".join(f"{quote(name)} {self.TYPES[kind]}" for name, kind in columns.items())

    def create_plain_table(self, table: str, columns: Mapping[str, ColumnType], key: str = "") -> None:
        """With just these columns. It takes a full name, in production or the journal. Call it in a transaction."""
        definition = self.column_definitions(columns) + (f", PRIMARY KEY ({key})" if key else "")
        self.inventory.create("table", table, f"CREATE TABLE {table} ({definition})")

    @abstractmethod
    def analyze(self, table: str, columns: Sequence[str] = ()) -> None:
        """Take statistics for the planner, of at least these columns. By default, of all."""

    # Expressions

    @abstractmethod
    def same(self, left: str, right: str) -> str:
        """Equality under which null equals null."""

    @abstractmethod
    def cast(self, expression: str, kind: ColumnType) -> str: ...

    def cast_for_anyone(self, expression: str, kind: ColumnType) -> str:
        """For a view, which is computed with its reader's settings."""
        return self.cast(expression, kind)

    def comparable(self, parameter: str) -> str:
        """A text parameter, written so that it can also equal the number, date or truth value that it spells."""
        return self.cast(parameter, "text")

    @abstractmethod
    def unfit(self, expression: str, kind: ColumnType) -> str | None:
        """The condition that `cast` would change the value without complaint. None if it never would."""

    def unfit_conditions(self, relation: str, columns: Mapping[str, ColumnType]) -> dict[str, str]:
        """`unfit` for each of these columns in which the relation could hold such a value."""
        certain = self.certain_types(relation)
        doubtful = {name: self.unfit(quote(name), kind) for name, kind in columns.items() if certain.get(name) != kind}
        return {name: condition for name, condition in doubtful.items() if condition}

    def timestamp(self, time: datetime) -> str:
        return self.cast(literal(timestamp_text(time)), "timestamp")

    def no_rows(self, columns: Mapping[str, ColumnType]) -> str:
        """An empty relation with these columns."""
        nulls = ", ".join(f"{self.cast('NULL', kind)} AS {quote(name)}" for name, kind in columns.items())
        return f"(SELECT {nulls} WHERE 1 = 0)"

    @abstractmethod
    def exceeds_float(self, decimal: str) -> str:
        """The condition that the nearest float reads as another number."""

    def with_exact_arithmetic(self, relation: str) -> str:
        """The same query where decimals are exact anyway. Otherwise a slower one, for when floats could mislead."""
        return relation

    def is_misled_by_floats(self, relation: str) -> bool:
        """Whether exact arithmetic gives a query other rows, or numbers that differ in more than their last digits."""
        return False

    def has_float_noise(self, table: str, columns: Sequence[str]) -> bool:
        """Whether one of these decimals has so many digits that they may come of computing in floats."""
        return False

    def certain_types(self, relation: str) -> dict[str, ColumnType]:
        """The columns for which the database itself guarantees one of the contract's types."""
        return {}

    @abstractmethod
    def json_value(self, document: str, field: str | int, kind: ColumnType) -> str:
        """A field of a JSON object, or an item of a list, whose value is in the form that `values.plain` gives."""

    @abstractmethod
    def key_text(self, shape: Shape, alias: str) -> str:
        """A row's key as one text. Quarantine stores it, so its spelling must never change."""

    @abstractmethod
    def in_byte_order(self, expression: str, kind: ColumnType) -> str:
        """For ORDER BY, so that both databases sort alike."""

    def key_order(self, shape: Shape) -> str:
        return ", ".join(self.in_byte_order(quote(name), shape.columns[name]) for name in shape.key)

    def all_same(self, columns: Iterable[str], left: str, right: str) -> str:
        return self.all_of([self.same(f"{left}.{quote(name)}", f"{right}.{quote(name)}") for name in columns])

    def all_same_in_window(self, columns: Iterable[str], function: str) -> str:
        """The condition that a row equals the one that a function, such as `lag`, picks from the window `w`."""
        return self.all_of([self.same(name, f"{function}({name}) OVER w") for name in map(quote, columns)])

    def all_of(self, conditions: Sequence[str]) -> str:
        # Nested in groups, since SQLite limits how deep an expression may be.
        groups = [" AND ".join(conditions[start : start + 50]) for start in range(0, len(conditions), 50)]
        return " AND ".join(f"({group})" for group in groups) or "1 = 1"
