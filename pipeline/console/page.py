"""What every page shares: the workspace, the frame around it, and downloads."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Response, abort, current_app, g, request, send_file

from pipeline.console.templating import render
from pipeline.definition.workspace import Workspace

# The engine takes one run at a time per process.
deciding = threading.Lock()


def workspace() -> Workspace:
    """Opened for each request, so that an edit needs no restart."""
    if "workspace" not in g:
        g.workspace = Workspace.open(current_app.config["WORKSPACE"])
    place: Workspace = g.workspace
    return place


def page(template: str, **context: Any) -> str:
    place, named = workspace(), (request.view_args or {}).get("dataset")
    datasets = place.defined_datasets
    frame = {"place": place.root.name, "datasets": datasets, "dataset": named if named in datasets else None}
    return render(template, **frame, **context)


def whole_number(name: str) -> int | None:
    if not (text := request.args.get(name)):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 8 and int(text)):
        abort(400, f"{name} must be a whole number from 1.")
    return int(text)


def download(name: str, write: Callable[[Path], object]) -> Response:
    with tempfile.TemporaryDirectory(prefix="lockgate-") as folder:
        write(path := Path(folder, "rows.csv"))
        # The open file outlives its name.
        response = send_file(path.open("rb"), "text/csv", as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response
