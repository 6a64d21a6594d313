"""Which objects of a database are Lockgate's. It alters, drops and grants no others, and takes no name from them."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from pipeline.errors import Refused

if TYPE_CHECKING:
    from pipeline.store.database import Database

Kind = Literal["table", "view", "index", "trigger", "function"]
# Production, the journal and the masked schema have one each, so that any can be restored without the others.
INVENTORY = "_lockgate_objects"


class DatabaseObject(NamedTuple):
    kind: Kind
    # The full name.
    name: str


def split_name(name: str) -> tuple[str, str]:
    """A full name's schema, as it is written, and its bare name."""
    schema, _, quoted = name.partition(".")
    return schema, quoted[1:-1].replace('""', '"')


def breaking_change(analysts_objects: Iterable[str]) -> Refused:
    return Refused(f"The change would break analysts' objects: {', '.join(sorted(analysts_objects))}.")


class Inventory:
    """The record of each object that Lockgate has made. It changes in the transaction that makes or drops one."""

    def __init__(self, db: "Database") -> None:
        self._db = db

    def _beside(self, name: str) -> str:
        """The inventory's table in the schema of this full name."""
        return f'{split_name(name)[0]}."{INVENTORY}"'

    def owns(self, kind: str, name: str) -> bool:
        """Whether it is there, and Lockgate made it."""
        db, table = self._db, self._beside(name)
        sql = f"SELECT 1 FROM {table} WHERE kind = $1 AND name = $2"
        return db.has(kind, name) and db.exists(table) and db.finds_any(sql, kind, split_name(name)[1])

    def in_production(self) -> list[tuple[Kind, str]]:
        """The kind and bare name of each of Lockgate's objects there."""
        return self._owned(self._db.published)

    def names(self, full_name: Callable[[str], str], *kinds: Kind) -> list[str]:
        """The bare names of Lockgate's objects of these kinds. `full_name`, such as `db.journal`, picks the schema."""
        return [name for kind, name in self._owned(full_name) if kind in kinds]

    def _owned(self, full_name: Callable[[str], str]) -> list[tuple[Kind, str]]:
        recorded = self._db.query(f"SELECT kind, name FROM {full_name(INVENTORY)} ORDER BY kind, name")
        return [(kind, name) for kind, name in recorded if self._db.has(kind, full_name(name))]

    def require_free(self, wanted: Iterable[DatabaseObject]) -> None:
        """Refuse if anything but Lockgate's own has one of these names."""
        taken = [
            f"{holder} {self._db.shown_name(name)}"
            for kind, name in wanted
            if (holder := self._db.holder(kind, name)) and not self.owns(holder, name)
        ]
        if taken:
            raise Refused(
                f"Lockgate needs a name that is taken by something it did not make: {', '.join(taken)}.",
                "Have its owner rename or drop it, or choose another name for the dataset, or for its table or view.",
            )

    def create(self, kind: Kind, name: str, statement: str) -> None:
        """Call it in a transaction."""
        self.require_free([DatabaseObject(kind, name)])
        self._db.execute(statement)
        self.record(kind, name)

    def record(self, kind: Kind, name: str) -> None:
        db, table = self._db, self._beside(name)
        if not db.exists(table):
            db.execute(f"CREATE TABLE {table} (kind text, name text, PRIMARY KEY (kind, name))")
            db.insert(table, {"kind": "table", "name": INVENTORY})
        db.execute(f"INSERT INTO {table} VALUES ($1, $2) ON CONFLICT DO NOTHING", kind, split_name(name)[1])

    def drop(self, kind: Kind, name: str) -> None:
        """If it is there, and Lockgate's."""
        if self.owns(kind, name):
            self._db.execute(f"DROP {kind.upper()} {name}")
        self.strike(kind, name)

    def strike(self, kind: Kind, name: str) -> None:
        self._db.execute(f"DELETE FROM {self._beside(name)} WHERE kind = $1 AND name = $2", kind, split_name(name)[1])

    def strike_lost(self) -> None:
        """Indexes and triggers go with their table or column, and their names are then free for others."""
        recorded = self._db.query(f"SELECT kind, name FROM {self._db.published(INVENTORY)}")
        for kind, name in set(recorded) - set(self.in_production()):
            self.strike(kind, self._db.published(name))
