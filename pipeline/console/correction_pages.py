"""Correcting a row, replacing a value, handing back a file, and the list of corrections."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from pipeline.console.page import PAGE_ROWS, decided, first_row, page, workspace
from pipeline.errors import Failure, Invalid, Refused
from pipeline.records import RunRecord
from pipeline.steward import correct
from pipeline.steward.correction_form import row_to_correct
from pipeline.steward.correction_listing import corrections

pages = Blueprint("corrections", __name__)
_LIST = "/datasets/<dataset>/corrections"
_LARGEST_FILE = 100 * 2**20


@pages.get(_LIST)
def listing(dataset: str, problem: Failure | None = None) -> str:
    start = first_row()
    found = corrections(workspace(), dataset, limit=PAGE_ROWS, offset=start)
    return page(
        "corrections.html",
        found=found,
        start=start,
        size=PAGE_ROWS,
        problem=problem,
        typed=request.form,
        is_stopped=_is_stopped(),
    )


def _table_key_and_entry() -> tuple[str, list[str], str | None]:
    return request.args.get("table", ""), request.args.getlist("key"), request.args.get("entry") or None


def _is_stopped() -> bool:
    return "stopped" in request.values


@pages.get(f"{_LIST}/row")
def row(dataset: str, problem: Failure | None = None) -> str:
    found = row_to_correct(workspace(), dataset, *_table_key_and_entry(), _is_stopped())
    return page("correct_row.html", row=found, problem=problem, typed=request.form)


def _attempt(act: Callable[[str], RunRecord], form: Callable[[Failure], str]) -> ResponseReturnValue:
    """`act` takes the note. If it is refused, the form comes again with the reasons and all that was typed."""

    def insist(note: str) -> RunRecord:
        if (record := act(note)).stopping:
            advice = " ".join(dict.fromkeys(finding.advice for finding in record.stopping))
            raise Refused("\n".join(finding.message for finding in record.stopping), advice)
        return record

    try:
        return decided(insist)
    except (Invalid, Refused) as problem:
        return form(problem), 400 if isinstance(problem, Invalid) else 409


@pages.post(f"{_LIST}/row")
def correct_row(dataset: str) -> ResponseReturnValue:
    table, key, entry = _table_key_and_entry()
    form = request.form
    typed = {name.removeprefix("value "): text for name, text in form.items() if name.startswith("value ") and text}
    act = partial(
        correct.correct_row,
        workspace(),
        dataset,
        table,
        key,
        entry=entry,
        values=dict.fromkeys(form.getlist("empty")) | typed,
        waive=form.getlist("waive"),
        dismiss="dismiss" in form,
        stopped=_is_stopped(),
    )
    return _attempt(act, partial(row, dataset))


@pages.post(f"{_LIST}/replace")
def replace(dataset: str) -> ResponseReturnValue:
    table, _, column = request.form["column"].partition(".")
    wrong, right = request.form["wrong"], request.form["right"]
    act = partial(correct.replace_value, workspace(), dataset, table, column, wrong, right, stopped=_is_stopped())
    return _attempt(act, partial(listing, dataset))


@pages.post(f"{_LIST}/file")
def hand_back(dataset: str) -> ResponseReturnValue:
    request.max_content_length = _LARGEST_FILE
    file, table = request.files["file"], request.form.get("table") or None
    if not (name := file.filename):
        abort(400, "Choose a file.")
    with tempfile.TemporaryDirectory(prefix="lockgate-") as folder:
        path = Path(folder, "edited")
        file.save(path)
        act = partial(correct.correct_from_file, workspace(), dataset, table, path, name=name, stopped=_is_stopped())
        return _attempt(act, partial(listing, dataset))


@pages.post(f"{_LIST}/withdraw")
def withdraw(dataset: str) -> ResponseReturnValue:
    act = partial(correct.withdraw, workspace(), dataset, request.form.getlist("number", int))
    return _attempt(act, partial(listing, dataset))
