"""What every page shares: the workspace, the frame around it, decisions and downloads."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Response, abort, current_app, g, redirect, request, send_file
from werkzeug import Response as Redirect

from pipeline.console.templating import link, render
from pipeline.definition.workspace import Workspace
from pipeline.errors import Refused
from pipeline.records import RunRecord
from pipeline.report import prose

PAGE_ROWS = 50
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


def whole_number(name: str, least: int = 1) -> int | None:
    if not (text := request.values.get(name)):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least):
        abort(400, f"{name} must be a whole number from {least}.")
    return int(text)


def first_row() -> int:
    return ((whole_number("page") or 1) - 1) * PAGE_ROWS


def decided(act: Callable[[str], RunRecord]) -> Redirect:
    """Acts with the form's note, and leads to the run that came of it."""
    with deciding:
        record = act(request.form.get("note", "").strip().replace("\r\n", "\n"))
    if record.exit_code:
        raise Refused(prose.gist(record), prose.effect(record))
    return redirect(link(record.dataset, "runs", record.run), 303)


def download(name: str, write: Callable[[Path], object]) -> Response:
    with tempfile.TemporaryDirectory(prefix="lockgate-") as folder:
        path = Path(folder, "rows.csv")
        write(path)
        # The open file outlives its name.
        response = send_file(path.open("rb"), "text/csv", as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response
