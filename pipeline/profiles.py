"""What is stored with each version of a table: figures about its columns, and what its pulls are normally like."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel

from pipeline.values import NUMBERS, ColumnType


class Undoing(NamedTuple):
    """The recent version that a change undoes most fully: how many rows it changed, and how many of them go back."""

    version: int = 0
    changed: int = 0
    undone: int = 0
    # One of the run's pulls that does it.
    pull: int = 0


class ColumnFigures(BaseModel):
    """A column in a sample of the rows that one version added or updated. A sensitive one has only the first three."""

    rows: int
    # The share of those rows without a value, and how many different values the others have.
    empty: float
    distinct: int
    # Of numbers: the tenth, fiftieth and ninetieth percentile, to three digits.
    low: float | None = None
    median: float | None = None
    high: float | None = None
    # Of texts and truth values: the commonest that repeat, each with its share of the rows.
    labels: dict[str, float] = {}


class Habit(BaseModel):
    """How common some traits have been, pull after pull. One that is not listed has never been seen."""

    pulls: int = 0
    rows: int = 0
    # Each trait's mean share, and its lowest and highest in a pull, less what chance explains.
    shares: dict[str, tuple[float, float, float]] = {}


class ColumnNorm(BaseModel):
    type: ColumnType
    # A digest of the settings and code that make its values.
    definition: str = ""
    # Of new rows: being empty, the traits of their values, the outlines of texts, and the commonest values.
    presence: Habit = Habit()
    traits: Habit = Habit()
    outlines: Habit = Habit()
    labels: Habit = Habit()
    # The lowest and highest that some rounded figures of a pull have been, such as its median.
    ranges: dict[str, tuple[float, float]] = {}
    # Whether the last pull was unusual.
    was_news: bool = False
    # Of rows that were already published: what pulls did to their values.
    changes: Habit = Habit()
    # For "new" and for "updated" rows.
    probations: dict[str, "Probation"] = {}

    def with_alternatives(self) -> list["ColumnNorm"]:
        return [self, *(norm for p in self.probations.values() for norm in (p.without, p.since) if norm)]


class Probation(BaseModel):
    """Follows an approved surprise, until it is known whether that lasts, recurs, or was the only one."""

    began: datetime
    # What other pulls have taught, and, while every pull repeats the surprise, what only those have.
    without: ColumnNorm
    since: ColumnNorm | None = None
    # The pulls since then that were like it, and those that were not.
    repeats: int = 0
    quiet: int = 0


class Norm(BaseModel):
    """What the published pulls of a table have taught."""

    columns: dict[str, ColumnNorm] = {}
    # Traits of whole rows, new and updated.
    new_rows: Habit = Habit()
    updated_rows: Habit = Habit()
    # The columns that have lost all the rows of a label.
    losing_labels: list[str] = []
    # For each of the latest pulls, checksums of a few of its rows, without their keys and sensitive columns.
    witnesses: list[list[int]] = []
    # The rows in the latest pulls, by coverage, and the seconds between those of a cursor.
    sizes: dict[str, list[int]] = {}
    pauses: list[float] = []
    pulled_at: datetime | None = None
    # The table's rows when it began to shrink, and the largest share that it has lost in such a stretch.
    peak: int = 0
    deepest_fall: float = 0
    # The last version that followed an edit of the definition.
    edited_in: int = 0
    # For each column, `Dataset.admission_digests`.
    admission: dict[str, list[str]] = {}


class Profile(BaseModel):
    figures: dict[str, ColumnFigures] = {}
    # Only the latest versions keep theirs, and a model has none.
    norm: Norm | None = None

    def without_columns(self, columns: Collection[str]) -> "Profile":
        """A copy that has no value of these columns."""
        profile = self.model_copy(deep=True)
        for name in profile.figures.keys() & columns:
            profile.figures[name] = ColumnFigures(
                **profile.figures[name].model_dump(include={"rows", "empty", "distinct"})
            )
        if norm := profile.norm:
            norm.columns = {name: column for name, column in norm.columns.items() if name not in columns}
            norm.witnesses = []
        return profile

    def without_values(self, is_named: Callable[[str], object], numbers: Collection[float]) -> "Profile":
        """Without the labels that name something, and with no figure that is one of these numbers."""
        profile = self.without_columns(())  # A copy without witnesses.
        spellings = set(map(label_of, numbers))
        for figures in profile.figures.values():
            figures.labels = {label: share for label, share in figures.labels.items() if not is_named(label)}
            if any(figure in numbers for figure in (figures.low, figures.median, figures.high)):
                figures.low = figures.median = figures.high = None
        columns = profile.norm.columns.values() if profile.norm else ()
        for column in (norm for current in columns for norm in current.with_alternatives()):
            known = column.labels.shares
            column.labels.shares = {text: known[text] for text in known if not is_named(text) and text not in spellings}
            for name, (low, high) in column.ranges.items() if column.type in NUMBERS else ():
                # Widened a little, since without its range the column would no longer be checked.
                column.ranges[name] = (
                    low - abs(low) / 64 if low in numbers else low,
                    high + abs(high) / 64 if high in numbers else high,
                )
        return profile


def label_of(value: object) -> str:
    """One spelling for 7 and 7.0."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
