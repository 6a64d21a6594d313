"""What the measures are given, and what they give back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pipeline.profiles import Undoing
from pipeline.values import NUMBERS, TIMES, ColumnType

Kind = Literal["number", "time", "text", "other"]
# By column. Numbers are int or float, and times are text such as "2026-04-07 09:30:00".
Columns = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Field:
    """A column, as far as the measures need to know it."""

    name: str
    type: ColumnType
    # A digest of the settings and code that make its values.
    definition: str = ""
    is_key: bool = False
    # A key or a reference, whose size means nothing.
    is_identifier: bool = False
    is_sensitive: bool = False

    @property
    def kind(self) -> Kind:
        if self.type in NUMBERS:
            return "number"
        return "time" if self.type in TIMES else "text" if self.type == "text" else "other"


@dataclass(frozen=True)
class PullSample:
    """One pull or file."""

    # Samples of the new rows, and of the updated ones as they are published and as they would be.
    new: Columns = field(default_factory=dict)
    before: Columns = field(default_factory=dict)
    after: Columns = field(default_factory=dict)
    # How many rows it has, how many of those are new and updated, and how many have a published key.
    rows: int = 0
    inserted: int = 0
    updated: int = 0
    matched: int = 0
    # How many the table had before it.
    published: int = 0
    undoing: Undoing = field(default_factory=Undoing)
    # A column and a label that no row would have any more, and how many rows go with it.
    vanished: tuple[str, str, int] | None = None
    # Whether a column has the values that it had, each as often, in all the updated rows. It reads them all.
    keeps_values: Callable[[str], bool] = lambda column: False
    # Asks the database what share of the new rows repeat another in these columns, since a sample seldom has both
    # rows of a pair. It looks only at the rows with certain values in the first column.
    count_twins: Callable[[Sequence[str]], float] | None = None
    # The pulls whose size it can be compared with. None for a backfill or a step of catching up.
    series: str | None = None
    # For a cursor, which brings more the longer it has waited.
    pulled_at: datetime | None = None
    # When it is judged. None for rows that were published long ago.
    seen_at: datetime | None = None
    # Also true of a late file. The dates of either say nothing of those to come.
    is_backfill: bool = False


@dataclass(frozen=True)
class Anomaly:
    """Something unusual in a pull. `checks.learned` makes findings of these."""

    check: str
    # Equal for anomalies that may have one cause.
    trait: str
    # The rows that show it, among how many.
    rows: int
    among: int
    # To follow the column's name, if there is one. It quotes no value.
    statement: str
    guess: str
    column: str | None = None
    # Words that do quote values, to follow the statement.
    instance: str = ""
    # Other columns that it is about.
    others: tuple[str, ...] = ()
    # Whether it is about updated rows, and the places in that sample of some rows that show it.
    is_update: bool = False
    places: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *self.others) if self.column else ()
