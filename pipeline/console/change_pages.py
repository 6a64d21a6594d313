"""The changelog, diffs, and rolling back."""

from functools import partial

from flask import Blueprint, Response, abort, request
from werkzeug import Response as Redirect

from pipeline.console.page import PAGE_ROWS, decided, download, first_row, page, whole_number, workspace
from pipeline.steward import decisions
from pipeline.steward.diff import DiffChoice, diff, export_diff
from pipeline.steward.rollback_preview import preview_rollback
from pipeline.steward.run_review import ROWS_SHOWN
from pipeline.steward.version_list import latest_version, listed_versions

pages = Blueprint("changes", __name__)


@pages.get("/datasets/<dataset>/changelog")
def changelog(dataset: str) -> str:
    start = first_row()
    versions = listed_versions(workspace(), dataset, start, PAGE_ROWS + 1)
    latest = latest_version(workspace(), dataset)
    return page("changelog.html", versions=versions, latest=latest, start=start, size=PAGE_ROWS)


def _choice(dataset: str) -> DiffChoice:
    texts = {name: request.args.get(name, "") for name in ("key", "column", "change")}
    run, old, new = whole_number("run"), whole_number("from", least=0), whole_number("to")
    return DiffChoice(dataset, run, old, new, request.args.get("table") or None, **texts)


@pages.get("/datasets/<dataset>/diff")
def compared(dataset: str) -> str:
    choice = _choice(dataset)
    # Only one kind of change in one table has pages. Otherwise each shows its first rows, with a link to the rest.
    is_list = bool(choice.table) and len(choice.changes) == 1
    start, size = (first_row(), PAGE_ROWS) if is_list else (0, ROWS_SHOWN)
    found = diff(workspace(), choice, limit=size, offset=start)
    latest = latest_version(workspace(), dataset)
    return page("diff_page.html", choice=choice, diff=found, latest=latest, is_list=is_list, start=start, size=size)


@pages.get("/datasets/<dataset>/diff.csv")
def compared_file(dataset: str) -> Response:
    return download(f"{dataset}-changes.csv", partial(export_diff, workspace(), _choice(dataset)))


def _version(name: str) -> int:
    return whole_number(name) or abort(400, f"The version `{name}` is missing.")


@pages.get("/datasets/<dataset>/rollback")
def before_rollback(dataset: str) -> str:
    remove_appended = bool(request.args.get("remove_appended"))
    preview = preview_rollback(workspace(), dataset, _version("to"), remove_appended)
    return page("rollback.html", preview=preview, remove_appended=remove_appended)


@pages.post("/datasets/<dataset>/rollback")
def roll_back(dataset: str) -> Redirect:
    to, seen, remove_appended = _version("to"), _version("seen"), bool(request.form.get("remove_appended"))
    return decided(lambda note: decisions.rollback(workspace(), dataset, to, note, remove_appended, seen))
