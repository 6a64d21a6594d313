"""Named selections of a change table's rows, and scopes of published rows. So no other layer knows the encoding.

While a table is being staged, its change table holds every row that was read, and `_op` is one of

    i insert    u update    d delete    = unchanged    x duplicate    q quarantined    k kept after all

Once it is settled only i, u and d remain, and each key occurs once.
"""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import NamedTuple, Protocol

from pipeline.definition.schema import OWN_KEY
from pipeline.errors import Invalid
from pipeline.records import Cause
from pipeline.store.database import Database
from pipeline.store.file_ledger import MARK_LENGTH
from pipeline.store.shapes import Shape
from pipeline.store.sql_text import literal, quote
from pipeline.values import Row, timestamp_text


class Selection(str):
    """A condition on the rows of a change table, which it calls `c`."""

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(f"{self} AND {other}")

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(f"({self} OR {other})")


ALL = Selection("1 = 1")
INSERTED = Selection("c._op = 'i'")
UPDATED = Selection("c._op = 'u'")
DELETED = Selection("c._op = 'd'")
KEPT = Selection("c._op = 'k'")
NOT_PULLED = Selection("c._op IN ('d', 'k')")
NEW_OR_UPDATED = Selection("c._op IN ('i', 'u')")
CHANGED = Selection("c._op IN ('i', 'u', 'd')")
# What the table has of the pull afterwards.
ACCEPTED = Selection("c._op IN ('i', 'u', '=')")
BAD = Selection("c._causes IS NOT NULL AND c._op <> 'x'")
GOOD = Selection("c._causes IS NULL AND c._op NOT IN ('d', 'k')")
NOT_UNCHANGED = Selection("c._op <> '='")


def in_batch(batch: int) -> Selection:
    return Selection(f"coalesce(c._batch, 0) = {batch:d}")


def broken_mark(rule: int) -> str:
    """What `_broken` holds for a rule, by its place in the suite."""
    return f"<{rule}>"


def breaking(rule: int) -> Selection:
    return Selection(f"c._broken LIKE '%{broken_mark(rule)}%'")


def with_cause(cause: Cause) -> Selection:
    return Selection(f"replace(c._causes, {literal(cause.line)}, '') <> c._causes")


def fails_check(causes: str, *checks: str) -> str:
    """The condition that one of a row's causes comes from these checks. A column or a value may have a check's name.

    `causes` is the column of a change table or that of quarantine, whose JSON has a space after each colon.
    """
    compact = f"""replace(CAST({causes} AS text), '"check": ', '"check":')"""
    patterns = [literal(f'%"check":"{check}"%') for check in checks]
    return f"({' OR '.join(f'{compact} LIKE {pattern}' for pattern in patterns)})"


def with_any_value(columns: Iterable[str]) -> Selection:
    return Selection(f"({' OR '.join(f'c.{quote(column)} IS NOT NULL' for column in columns)})")


def without_value(column: str) -> Selection:
    return Selection(f"c.{quote(column)} IS NULL")


class Sample(NamedTuple):
    """Of a selection: how many rows it has, the first few, and a signature of all their keys."""

    rows: int = 0
    examples: tuple[Row, ...] = ()
    signature: str = ""


# The published rows or quarantine entries that a pull speaks for. Given the SQL for a column, it gives the condition.
Scope = Callable[[Callable[[str], str]], str]


def everything(value_of: Callable[[str], str]) -> str:
    return ALL


def either(*scopes: Scope | None) -> Scope | None:
    given = [scope for scope in scopes if scope]
    return (lambda value_of: f"({' OR '.join(scope(value_of) for scope in given)})") if given else None


def with_marks(marks: Iterable[str]) -> Scope:
    """The rows that these files of a drop folder brought to a table without a key."""
    listed = ", ".join(map(literal, marks))
    return lambda value_of: f"substr({value_of(OWN_KEY)}, 1, {MARK_LENGTH}) IN ({listed})"


def among(staged: str, columns: Iterable[str]) -> Scope:
    """The rows whose values in these columns are listed in a staged table."""
    wanted = list(columns)
    return lambda value_of: (
        f"({', '.join(map(value_of, wanted))}) IN (SELECT {', '.join(map(quote, wanted))} FROM {staged})"
    )


class Range(Protocol):
    @property
    def column(self) -> str: ...
    @property
    def start(self) -> datetime | date | int: ...
    @property
    def end(self) -> datetime | date | int: ...


def in_windows(db: Database, shape: Shape, windows: Iterable[Range]) -> Scope:
    def bound(column: str, value: datetime | date | int) -> str:
        mistake = f"A source gives a window on {shape.name}.{column}"
        if column not in shape.columns:
            raise Invalid(f"{mistake}, and there is no such column.")
        if isinstance(value, datetime) and (value.tzinfo is None) != (shape.columns[column] == "local_timestamp"):
            raise Invalid(
                f"{mistake} whose times have {'a zone, which the column lacks' if value.tzinfo else 'no zone'}."
            )
        return db.cast(
            literal(timestamp_text(value) if isinstance(value, datetime) else str(value)), shape.columns[column]
        )

    ranges = [(w.column, bound(w.column, w.start), bound(w.column, w.end)) for w in windows]
    return lambda value_of: f"({' OR '.join(f'{a} <= {value_of(c)} AND {value_of(c)} < {b}' for c, a, b in ranges)})"
