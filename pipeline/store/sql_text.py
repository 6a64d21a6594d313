"""Names and text as they are written in SQL. Only the store may import this."""

from collections.abc import Iterable, Mapping


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def one_of(expression: str, texts: Iterable[str]) -> str:
    listed = ", ".join(map(literal, texts))
    return f"{expression} IN ({listed})" if listed else "1 = 0"


def names(columns: Iterable[str], alias: str = "") -> str:
    return ", ".join(f"{alias}.{quote(name)}" if alias else quote(name) for name in columns)


def placeholders(parameters: int) -> str:
    return ", ".join(f"${number}" for number in range(1, parameters + 1))


def all_filled(columns: Iterable[str], alias: str = "") -> str:
    return " AND ".join(f"{names([name], alias)} IS NOT NULL" for name in columns)


def equal(columns: Iterable[str], left: str, right: str) -> str:
    return " AND ".join(f"{left}.{quote(name)} = {right}.{quote(name)}" for name in columns)


def paired(columns: Mapping[str, str], left: str, right: str) -> str:
    """Like `equal`, for columns that have other names on the right."""
    return " AND ".join(f"{left}.{quote(name)} = {right}.{quote(other)}" for name, other in columns.items())


def found_first(query: str) -> str:
    """For an INSERT whose query searches the table that it fills. Counting finds all rows before one is written.

    Otherwise Postgres may take that table for empty, and scan all that it has written so far for each further row.
    """
    return f"WITH _found AS ({query}) SELECT * FROM _found WHERE (SELECT count(*) FROM _found) > 0"


def computed_once(relation: str) -> str:
    """Otherwise both databases compute a column anew for each place that uses it."""
    return f"(SELECT * FROM {relation} AS r LIMIT {2**62} OFFSET 0)"
