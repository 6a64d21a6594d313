"""Some columns of a table or view, as an export of the whole dataset reads them."""

from collections.abc import Container, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from pipeline.definition.schema import OWN_KEY
from pipeline.errors import Failure
from pipeline.store.database import Database
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import names, quote
from pipeline.values import ColumnType

if TYPE_CHECKING:
    import pyarrow as pa


class Extract(NamedTuple):
    # Its key is empty if the rows have none.
    shape: Shape
    rows: str
    # The columns by which the rows are sorted. They need not be the shape's.
    order: Mapping[str, ColumnType] = {}

    def read(self, db: Database) -> Generator["pa.Table", None, None]:
        # The databases differ in where they put nulls. Saying so of a key would keep Postgres from using its index.
        order = ", ".join(
            db.in_byte_order(quote(name), kind) + ("" if name in (*self.shape.key, OWN_KEY) else " NULLS FIRST")
            for name, kind in self.order.items()
        )
        with naming_errors(db, self.shape.name):
            yield from db.read_plain(self.rows, self.shape, order)


@contextmanager
def naming_errors(db: Database, name: str) -> Iterator[None]:
    """A view may fail on rows that came after it was tried, and the database does not say which view it was."""
    try:
        yield
    except db.ERRORS as error:
        raise Failure(f"{name} could not be read: {db.explain(error)}.") from error
    except (ValueError, TypeError):  # The library's own words could quote the value.
        advice = f"It may have been edited by hand. `lockgate doctor {db.dataset}` says more."
        raise Failure(f"{name} has a value that is not of its column's type.", advice) from None


def selected(rows: str, columns: Iterable[str]) -> str:
    return f"(SELECT {names(columns)} FROM {rows} AS s)"


def typed(db: Database, rows: str, columns: Mapping[str, ColumnType], as_they_are: Container[ColumnType] = ()) -> str:
    values = (
        quote(name) if kind in as_they_are else f"{db.cast(f's.{quote(name)}', kind)} AS {quote(name)}"
        for name, kind in columns.items()
    )
    return f"(SELECT {', '.join(values)} FROM {rows} AS s)"


def unfit_columns(db: Database, rows: str, columns: Mapping[str, ColumnType]) -> set[str]:
    """Those with a value that `typed` would change."""
    return _met(db, rows, db.unfit_conditions(rows, columns))


def long_decimals(db: Database, extract: Extract) -> set[str]:
    """The columns with a decimal that no float gives back."""
    decimals = (name for name, kind in extract.shape.columns.items() if kind == "decimal")
    return _met(db, extract.rows, {name: db.exceeds_float(quote(name)) for name in decimals})


def _met(db: Database, rows: str, conditions: Mapping[str, str]) -> set[str]:
    """The names of the conditions that some row meets."""
    found = db.count_where(f"{rows} AS s", list(conditions.values()))
    return {name for name, total in zip(conditions, found, strict=True) if total}
