"""How much work the database does for each statement. It is counted, not timed, so it is the same on any machine."""

import json
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import psycopg

from pipeline.store.sqlite.sqlite_database import Sqlite

# About as many instructions as SQLite needs for one narrow row.
_STEPS_PER_ROW = 20
_EXPLAINING = {"log_min_duration": 0, "log_analyze": "on", "log_timing": "off", "log_format": "json"}


@contextmanager
def counting_rows(project, server):
    """Yields, by statement, how many rows it has handled."""
    handled = Counter()
    with _on_sqlite(handled) if project.database == "sqlite" else _on_postgres(handled, project.database, server):
        yield handled


def _on_sqlite(handled):
    connect = Sqlite._connect

    def counting(*arguments, **options):
        connection, statements = connect(*arguments, **options), [""]
        connection.set_trace_callback(statements.append)
        connection.set_progress_handler(lambda: handled.update({statements[-1]: 100}), 100 * _STEPS_PER_ROW)
        return connection

    return patch.object(Sqlite, "_connect", counting)


def _on_postgres(handled, url, server):
    settings = {f"auto_explain.{name}": value for name, value in (_EXPLAINING | {"log_level": "notice"}).items()}
    settings["session_preload_libraries"] = "auto_explain"
    # So that an index wins on a table of a few pages, as it does on a large one.
    settings["random_page_cost"] = 1
    server.admin(*(f"ALTER DATABASE {url.rpartition('/')[2]} SET {name} = {value}" for name, value in settings.items()))
    connect = psycopg.connect

    def note(notice):
        plan = notice.message_primary.partition("plan:")[2]
        if plan and "FROM pg_" not in plan:  # The catalogue does not grow with the rows.
            explained = json.loads(plan)
            handled[explained["Query Text"]] += _rows_in(explained["Plan"])

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.add_notice_handler(note)
        return connection

    return patch.object(psycopg, "connect", counting)


def _rows_in(node):
    each = sum(figure for name, figure in node.items() if name == "Actual Rows" or name.startswith("Rows Removed"))
    return node["Actual Loops"] * max(each, 1) + sum(map(_rows_in, node.get("Plans", ())))
