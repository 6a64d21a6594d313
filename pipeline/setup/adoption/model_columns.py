"""The edit of models' contracts that follows their queries. A column that is stated stays as it is stated."""

from pathlib import Path
from typing import Any

from pipeline.definition.schema import DatasetSettings, Table
from pipeline.definition.settings import read_text
from pipeline.definition.templates import SqlFile
from pipeline.errors import Invalid
from pipeline.setup.adoption.pending_edit import Edit
from pipeline.setup.yaml_text import flow


def lacks_columns(table: Any) -> bool:
    return isinstance(table, dict) and bool(table.get("model")) and not table.get("columns")


def follow_queries(root: Path, folder: Path, edit: Edit) -> None:
    """Edits each model after its inputs. It reads the bare settings, since a model without columns does not load."""
    written = edit.content["tables"]
    empty = [name for name, table in written.items() if lacks_columns(table)]
    stand_ins = {name: written[name] | {"columns": {"unknown": "text"}} for name in empty}
    settings = DatasetSettings.model_validate(edit.content | {"tables": written | stand_ins})
    paths = {name: view.sql for name, view in settings.views.items()}
    paths |= {name: table.model for name, table in settings.tables.items() if table.model}
    files = {
        name: SqlFile.parse((folder / path).relative_to(root).as_posix(), read_text(root, folder / path))
        for name, path in paths.items()
    }
    tables = {name: table for name, table in settings.tables.items() if not table.model}
    views: dict[str, SqlFile] = {}
    waiting = dict(files)
    while ready := [name for name, sql in waiting.items() if not sql.reads.keys() & waiting.keys()]:
        for name in ready:
            sql = waiting.pop(name)
            if name in settings.views:
                views[name] = sql
                continue
            _follow(name, None if name in empty else settings.tables[name], sql, tables, views, edit)
            if lacks_columns(written[name]):
                return
            tables[name] = Table.model_validate(written[name])
    if set(empty) & waiting.keys():
        raise Invalid(f"These depend on each other in a circle, or on one: {', '.join(waiting)}.")


def _follow(
    name: str, table: Table | None, sql: SqlFile, tables: dict[str, Table], views: dict[str, SqlFile], edit: Edit
) -> None:
    from pipeline.definition.query_types import query_columns

    account = edit.account
    stated = {origin.lower(): column for column, origin in table.inputs.items()} if table else {}
    try:
        given = query_columns(sql, tables, views)
    except Invalid as problem:
        # The database may well understand what the parser does not.
        (account.notes if table else account.for_engineer).append(f"{name}: {problem}")
        return
    added = {column: kind for column, kind in given.items() if column.lower() not in stated}
    if unknown := [column for column, kind in added.items() if not kind]:
        account.for_engineer.append(
            f"{name}: {sql.name} does not tell the type of {', '.join(unknown)}, or not for both databases. Check the"
            " names that it uses there, or say the type with {{ cast('…', 'TYPE') }}."
        )
        return
    edit.content["tables"][name]["columns"] = edit.content["tables"][name].get("columns") or {}
    for origin in sorted(stated.keys() - set(map(str.lower, given))):
        del edit.columns(name)[stated[origin]]
        account.changes.append(f"{name}: {stated[origin]} is dropped, since the query no longer gives it.")
    edit.columns(name).update(added)
    if added:
        account.changes.append(
            f"{name}: the query gives {', '.join(f'{flow(c)} ({kind})' for c, kind in added.items())}."
        )
