"""A run's change set, and the candidate: production as it would be with the change set applied.

A change set has its `manifest`, and for each table that it touches a change table, named c_TABLE. The tables with other
prefixes are working space:

    m  published rows, migrated to a new contract      s, h  rows salvaged for a repair, and those added by hand
    t  values of `per` that a model must build again   p, r  parents with a new record, and the children that go
    b  keys of skipped records that are still bad      g     keys for which no skipped record stands
    v  keys of the rows that a correction takes up     e     earlier versions of those rows
    f  rows that break a rule                          o     the origins of their columns
"""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from itertools import chain

from pydantic import BaseModel, Field

from pipeline.definition.schema import Retention
from pipeline.profiles import Profile
from pipeline.store.damage import Damage
from pipeline.store.database import Database
from pipeline.store.load_tallies import Tally
from pipeline.store.shapes import OWN_SHAPES, Contract, Shape
from pipeline.store.sql_text import equal, names, quote
from pipeline.store.state import State, Summary
from pipeline.values import ColumnType, utc_now

# Beside the contract's columns and `_op`, which `selections` explains.
WORKING_COLUMNS: dict[str, ColumnType] = {
    # Which record of the run the row came from, and which of that record's rows it is.
    "_position": "integer",
    # The pull or file that brought it, counted from 0. Since 0 is stored as null, SQL says `coalesce(_batch, 0)`.
    "_batch": "integer",
    # For a record replayed from quarantine, the version that put it there.
    "_replayed": "integer",
    # One JSON object per line; null for a good row.
    "_causes": "text",
    # A mark for each row rule that it breaks, whether or not that quarantines it.
    "_broken": "text",
}


class Manifest(BaseModel):
    """All that promotion needs besides the rows. It lies inside the change set, so the seal covers it."""

    run: int
    format: int = 1
    fingerprint: str
    holds: set[str] = set()
    # Its revision is the one that the change set was built on.
    state: State
    contract: Contract
    tables: list[str]
    # Of a blocked run, the tables that could not be staged.
    unstaged: list[str] = []
    summary: Summary
    profiles: dict[str, Profile] = {}
    retain: Retention | None = None
    retain_by_table: dict[str, Retention] = {}
    # When its run began. Format 1 does not say.
    time: datetime = Field(default_factory=utc_now)
    roll_up: bool = False
    damage: Damage = Damage()


class ChangeSet:
    def __init__(
        self, db: Database, run: int, version: int, time: datetime, published: Contract, contract: Contract
    ) -> None:
        self.db = db
        self.run = run
        # The version that this change set would become.
        self.version = version
        # What `history()` gives as that version's time.
        self.time = time
        self.published = published
        self.contract = contract
        self.tables: list[str] = []
        # By table of replaced rows, a condition on those, called `r`, that its promotion will erase.
        self.erased: Mapping[str, str] = {}
        # The edits by hand that it repairs.
        self.damage = Damage()
        db.tallies.clear()  # Another change set's tables may have had the same names.

    def shape(self, name: str) -> Shape:
        return OWN_SHAPES.get(name) or self.contract.tables[name]

    def is_published(self, name: str) -> bool:
        return name in OWN_SHAPES or name in self.published.tables

    def is_rebuilt(self, name: str) -> bool:
        """Whether the published rows must be migrated to fit the contract."""
        return name in self.published.tables and bool(self.shape(name).losses(self.published.tables[name]))

    def is_reshaped(self, name: str) -> bool:
        return name in self.published.tables and self.shape(name).columns != self.published.tables[name].columns

    def lacks_history(self, name: str) -> bool:
        """Whether the table of its history was dropped by hand. Promoting this change set makes it again."""
        return name in self.damage.tables and self.damage.tables[name].lacks_history

    def has_changed(self, name: str) -> bool:
        """Ask only once the table is settled: before that its change table has unchanged rows too."""
        return name in self.tables and self.db.finds_any(f"SELECT 1 FROM {self.table(name)}")

    @property
    def changes_anything(self) -> bool:
        return self.contract != self.published or self.damage.needs_repair or any(map(self.has_changed, self.tables))

    def abandon(self) -> None:
        self.contract, self.tables = self.published, []

    def leave_out(self, tables: Collection[str]) -> None:
        self.tables = [name for name in self.tables if name not in tables]

    def table(self, name: str) -> str:
        """The full name of its change table."""
        return self.db.staged(f"c_{name}")

    def create(self, name: str) -> None:
        # The working columns come first: most passes read no others, and a database decodes a row from its start.
        columns = self.db.column_definitions(WORKING_COLUMNS | self.shape(name).columns)
        self.db.create_staged(f"c_{name}", f"_op {self.db.TYPES['text']} DEFAULT 'i', {columns}")
        self.db.tallies[self.table(name)] = Tally()
        self.tables.append(name)

    def as_loaded(self, name: str) -> Tally | None:
        """Its tally, if the change table has only good inserts, just as they were loaded. Most first loads stay so."""
        tally = self.db.tallies.get(self.table(name))
        return None if not tally or tally.filled["_op"] or tally.filled["_causes"] else tally

    def index(self, name: str) -> None:
        self.db.create_index(self.table(name), self.shape(name).key)
        self.analyze(name)

    def analyze(self, name: str) -> None:
        self.db.analyze(self.table(name), ["_op", *WORKING_COLUMNS, *self.searched_columns(name)])

    def searched_columns(self, name: str) -> list[str]:
        """The columns that need statistics, which are slow to take on Postgres. A model or view may search by any."""
        shape, contract = self.shape(name), self.contract
        if name not in OWN_SHAPES and (contract.views or contract.downstream([name])):
            return list(shape.columns)
        return list(dict.fromkeys([*shape.key, *shape.referring_columns, *chain.from_iterable(shape.indexes)]))

    def begin(self, name: str) -> None:
        """For a change table that several steps add to, as all tables do to that of quarantine."""
        if name not in self.tables:
            self.create(name)
            self.index(name)

    def migrated(self, name: str) -> str:
        return self.db.staged(f"m_{name}")

    def create_migrated(self, name: str) -> str:
        columns = self.db.column_definitions(self.shape(name).versioned_columns)
        self.db.create_staged(f"m_{name}", columns)
        return self.migrated(name)

    def stored(self, name: str) -> str:
        """The published rows. Of a table that is being repaired, those that were salvaged."""
        return self.db.staged(f"s_{name}") if name in self.damage.tables else self.db.published(name)

    def base(self, name: str) -> str:
        """The published rows, in the contract's columns."""
        columns = self.shape(name).versioned_columns
        if not self.is_published(name):
            return self.db.no_rows(columns)
        if self.is_rebuilt(name):
            return self.migrated(name)
        present = (self.published.tables | OWN_SHAPES)[name].versioned_columns
        if present.keys() >= columns.keys():
            return self.stored(name)
        values = ", ".join(
            quote(column) if column in present else f"{self.db.cast('NULL', kind)} AS {quote(column)}"
            for column, kind in columns.items()
        )
        return f"(SELECT {values} FROM {self.stored(name)})"

    def changed(self, name: str) -> str:
        """The new and updated rows."""
        columns = names(self.shape(name).columns)
        if name not in self.tables:
            return f"(SELECT {columns}, _version FROM {self.base(name)} AS b WHERE 1 = 0)"
        version = self.db.cast(str(self.version), "integer")
        return f"(SELECT {columns}, {version} AS _version FROM {self.table(name)} WHERE _op IN ('i', 'u'))"

    def candidate(self, name: str, narrowed: Callable[[str], str] = lambda rows: rows) -> str:
        """The rows after promotion. Each part is narrowed by itself, as SQLite may not take a filter into the union."""
        if name not in self.tables:
            return narrowed(self.base(name))
        if not self.is_published(name):
            return narrowed(self.changed(name))
        shape, cast = self.shape(name), self.db.cast
        columns, kept = names(shape.columns), cast("'='", "text")
        # With the filters outside a bare union, both databases can reach production's rows by index.
        return (
            f"(SELECT {columns}, _version FROM ("
            f"SELECT {columns}, _version, {kept} AS _op FROM {narrowed(self.base(name))} AS p UNION ALL "
            f"SELECT {columns}, {cast(str(self.version), 'integer')}, _op FROM {narrowed(self.table(name))} AS s) AS b "
            f"WHERE b._op <> 'd' AND NOT EXISTS ("
            f"SELECT 1 FROM {self.table(name)} AS c WHERE {equal(shape.key, 'c', 'b')} AND b._op = '='))"
        )

    def operations(self, name: str) -> dict[str, int]:
        """How many rows have each `_op`. Grouping only the rest spares a first load the sorting of all its inserts."""
        others = f"SELECT _op, count(*) FROM {self.table(name)} WHERE _op <> 'i' GROUP BY _op"
        rest: dict[str, int] = {} if self.as_loaded(name) else dict(self.db.query(others))
        inserts = self.db.value(f"SELECT count(*) FROM {self.table(name)}") - sum(rest.values())
        return rest | ({"i": inserts} if inserts else {})

    def finish(self, manifest: Manifest) -> str:
        """Returns the seal."""
        self.db.create_staged("manifest", self.db.column_definitions({"manifest": "text"}))
        self.db.insert(self.db.staged("manifest"), {"manifest": manifest.model_dump_json()})
        return self.db.seal()

    @classmethod
    def finished(cls, db: Database, published: Contract) -> tuple["ChangeSet", Manifest]:
        """The open change set, as `finish` left it."""
        manifest = Manifest.model_validate_json(db.value(f"SELECT manifest FROM {db.staged('manifest')}"))
        changes = cls(db, manifest.run, manifest.state.version + 1, manifest.time, published, manifest.contract)
        changes.tables, changes.damage = manifest.tables, manifest.damage
        return changes, manifest
