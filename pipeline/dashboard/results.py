"""A panel with its rows: whether they can be drawn truthfully, and how their numbers are written."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from pipeline.dashboard.panels import Panel
from pipeline.errors import Invalid
from pipeline.values import Row
from pipeline.wording import count, heading, listed, number, suggestion

_ANY_WORD = r"(?<![a-z])(year|id|uuid)(?![a-z])"
_LAST_WORD = r"(?<![a-z])(number|no|code|key|zip|zipcode|postcode|version)\W*$"
_CAMEL_CASE_ID = r"[a-z]I[dD]$"
_NAME_OF_NO_AMOUNT = re.compile(rf"(?i:{_ANY_WORD}|{_LAST_WORD})|{_CAMEL_CASE_ID}")
_YEARS = range(1900, 2101)


@dataclass(frozen=True)
class Result:
    name: str
    panel: Panel
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    # There are more rows than these, which the reader can ask for.
    folded: bool = False
    # There are more rows than a page can have.
    cut: bool = False
    backdrop: list[Row] = field(default_factory=list)
    # The filters that are set, and that its query takes no notice of.
    ignores: list[str] = field(default_factory=list)
    # The names of the dataset's keys and references.
    keys: frozenset[str] = frozenset()
    # Why it has no rows, if its query failed.
    problem: str = ""

    @cached_property
    def numeric(self) -> set[str]:
        return {column for row in self.rows for column, value in row.items() if isinstance(value, int | float)}

    @cached_property
    def _years_and_ids(self) -> set[str]:
        def holds_years(column: str) -> bool:
            return column not in self.panel.value and all((row[column] or _YEARS[0]) in _YEARS for row in self.rows)

        return {
            name for name in self.numeric if name in self.keys or _NAME_OF_NO_AMOUNT.search(name) or holds_years(name)
        }

    def written(self, column: str, value: object) -> str:
        """Only an amount gets thousands marks."""
        is_bare = column in self._years_and_ids and not isinstance(value, str)
        return number(value).replace(",", "") if is_bare else number(value)

    def named(self, rows: list[Row]) -> str:
        """A few rows by their labels, each with its numbers. Without labels, only how many they are."""
        label = self.panel.label
        if not label:
            return count(len(rows), "row") if rows else ""

        def name(row: Row) -> str:
            figures = (f" ({heading(value).lower()}: {self.written(value, row[value])})" for value in self.panel.value)
            return f"{'(empty)' if row[label] is None else row[label]}{''.join(figures)}"

        return listed(list(map(name, rows)), most=5)


def require_columns(given: list[str], rows: list[Row], needed: list[str], numbers: tuple[str, ...]) -> None:
    # SQLite numbers a name that comes twice.
    names = [re.sub(r":\d+$", "", name) if name.rpartition(":")[0] in given else name for name in given]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Invalid(f"the query gives two columns named {repeated[0]}. Name them with AS.")
    for column in needed:
        if column not in given:
            raise Invalid(f"the query gives no column {column}. {suggestion(column, given)}")
    for column in numbers:
        if any(isinstance(row[column], str) for row in rows):
            raise Invalid(f"the column {column} must hold numbers.")


def require_one_row_per_mark(panel: Panel, rows: list[Row]) -> None:
    """Two bars in one place would look like their sum, and a cell would show only the last row."""
    columns = [column for column in (panel.label, panel.series) if column]
    if panel.has_axes and len({tuple(row[column] for column in columns) for row in rows}) < len(rows):
        raise Invalid(
            f"several rows have the same {' and '.join(columns)}, and a {panel.kind} has a place for only one."
            f" Combine them with sum() and GROUP BY {', '.join(columns)}, or give them labels that differ."
        )
