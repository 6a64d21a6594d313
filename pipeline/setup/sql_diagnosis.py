"""For `doctor`: does each model, view and test compile, and would it on the other store?"""

from collections.abc import Iterator
from typing import Literal

from pipeline import store
from pipeline.definition.dataset import Dataset
from pipeline.definition.portability import habits
from pipeline.definition.sqlite_slips import first_slip
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.store.database import Database
from pipeline.store.queries.compiling import Compiler

Remark = tuple[Literal["warn", "problem"], str]


def examine_sql(dataset: Dataset, db: Database | None) -> Iterator[Remark]:
    """`db` is the workspace's own, or None if that cannot be reached. SQLite is always at hand."""
    with store.in_memory(dataset.name) as sqlite:
        on_sqlite = Compiler(dataset, db if db and db.NAME == sqlite.NAME else sqlite)
        on_postgres = Compiler(dataset, db) if db and db.NAME != sqlite.NAME else None
        broken: list[SqlFile] = []
        unportable: list[SqlFile] = []
        view_columns: dict[str, list[str]] = {}
        for sql in dataset.sql_files:
            # A view's mistake is told once.
            if any(file in broken for file in dataset.files_of(sql)):
                continue
            here = _compiled(on_postgres or on_sqlite, sql)
            tries_both = on_postgres and not any(file in unportable for file in dataset.files_of(sql))
            there = _compiled(on_sqlite, sql) if tries_both else None
            if isinstance(here, Invalid):
                broken.append(sql)
                lines = [f"{here} {here.advice}".strip()]
                if not on_postgres:
                    lines += _habits(dataset, sql, view_columns, "Postgres")
                if isinstance(there, list):
                    lines.append("It would work only on SQLite.")
                yield "problem" if db else "warn", "\n".join(lines)
                continue
            view_columns |= {name: here for name, view in dataset.views.items() if view == sql}
            if isinstance(there, Invalid):
                yield "warn", f"{there} It works only on Postgres."
                unportable.append(sql)
                continue
            if not on_postgres:
                yield from (("warn", habit) for habit in _habits(dataset, sql, view_columns, "SQLite"))
                if slip := first_slip(dataset, sql):
                    broken.append(sql)
                    yield "problem" if db else "warn", slip
            elif tries_both and (slip := first_slip(dataset, sql)):
                unportable.append(sql)
                yield "warn", f"{slip} It works only on Postgres."


def _compiled(compiler: Compiler, sql: SqlFile) -> list[str] | Invalid:
    try:
        return compiler.columns(sql)
    except Invalid as mistake:
        return mistake


def _habits(dataset: Dataset, sql: SqlFile, columns: dict[str, list[str]], of: str) -> list[str]:
    """A remark on each place where the query does what only that store can."""
    try:
        found = [habit for habit in habits(dataset, sql, columns) if habit.store == of]
    except Invalid:  # It cannot be rendered, which the compiler has told.
        return []
    return [f"{sql.name}, line {line}: {what} works only on {of}. {advice}".strip() for line, _, what, advice in found]
