"""Datasets to export, and the exported file as an analyst opens it."""

import sqlite_utils

_KINDS = ["text", "integer", "float", "decimal", "boolean", "date", "timestamp", "local_timestamp", "json"]
TYPED = {"id": "integer"} | {f"a_{kind}": kind for kind in _KINDS}


def _refers(to, **more):
    return {"type": "integer", "references": {"to": to, **more}}


SHOPS = {
    "stores": {
        "description": "All.",
        "grain": "One store.",
        "columns": {"id": "integer", "manager": _refers("staff.id") | {"description": "Who runs it."}},
    },
    "staff": {
        "surrogate": "badge",
        "columns": {"id": "integer", "store": _refers("stores.id"), "boss": _refers("staff.id")},
    },
    "orders": {
        "key": ["store", "number"],
        "columns": {"store": _refers("stores.id", severity="warn"), "number": "integer"},
    },
    "lines": {
        "key": [],
        "references": [{"columns": ["store", "number"], "to": "orders"}],
        "columns": {"store": "integer", "number": "integer"},
    },
}


def define_shops(project):
    """With references in a circle, to the same table and of two columns, and one that an order breaks."""
    project.define(settings={"title": "Shops", "license": "CC0-1.0"}, **SHOPS)
    project.fill("stores", "id, manager", [(1, 1)])
    project.fill("staff", "id, store, boss", [(1, 1, None), (2, 1, 1)])
    project.fill("orders", "store, number", [(1, 1), (9, 1)])
    project.fill("lines", "store, number", [(1, 1), (1, 1), (1, None)])
    project.run()


class _Copy(sqlite_utils.Database):
    def all(self, table):
        return self.execute(f'SELECT * FROM "{table}"').fetchall()


def exported(project, *options):
    path = project.root / "copy.db"
    report = project.json("export", project.dataset, "-o", path, *options)
    copy = _Copy(path)
    copy.report, copy.content = report, path.read_bytes()
    return copy
