"""A diff as lines for the terminal, for `diff` and `run --dry-run`."""

from typing import TYPE_CHECKING

from pipeline.wording import cells, count, one_line, shown

if TYPE_CHECKING:
    from pipeline.steward.diff import Diff, RowChange, TableDiff

SIGNS = {"added": "+", "updated": "~", "removed": "-"}


def compared_with(found: "Diff") -> str:
    return f"version {found.from_version}" if found.from_version else "nothing published"


def diff_lines(found: "Diff", listed: int, column: str = "") -> list[str]:
    """`listed` is how many rows of each kind this page and the earlier ones have."""
    lines = [f"  {one_line(note)}" for note in found.notes]
    for name, changes in found.tables.items():
        lines += ["", *_column_lines(name, changes, column), *_row_lines(changes, listed)]
    return lines


def _column_lines(name: str, changes: "TableDiff", only: str) -> list[str]:
    lines = [f"{name}: {changes.added:,} added, {changes.updated:,} updated, {changes.removed:,} removed"]
    for column, rows in changes.columns.items():
        if changes.updated and only in ("", column):
            row = changes.examples.get(column)
            example = f", such as {cells(row.key)}: {_cell_change(row, column)}" if row else ""
            lines.append(f"  {one_line(column)} changed in {count(rows)}{example}")
    return lines


def _row_lines(changes: "TableDiff", listed: int) -> list[str]:
    lines = []
    for change, sign in SIGNS.items():
        rows = [row for row in changes.rows if row.change == change]
        lines += [f"  {sign} {cells(row.key)}: {_row_text(row)}".removesuffix(": ") for row in rows]
        if rows and (more := getattr(changes, change) - listed) > 0:
            lines.append(f"  {sign} and {more:,} more")
    return lines


def _cell_change(row: "RowChange", column: str) -> str:
    return f"{shown(row.before[column])} -> {shown(row.after[column])}"


def _row_text(row: "RowChange") -> str:
    if row.change != "updated":
        return cells(row.before or row.after)
    return ", ".join(f"{one_line(name)} {_cell_change(row, name)}" for name in row.after)
