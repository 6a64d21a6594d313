"""The edit that follows a source, and the button that applies it."""

import json

from flask import Blueprint, abort, redirect, request
from pydantic import TypeAdapter, ValidationError
from werkzeug import Response as Redirect

from pipeline.console.page import deciding, page, workspace
from pipeline.console.templating import link
from pipeline.errors import Refused
from pipeline.report import prose
from pipeline.run import commands
from pipeline.run.options import Options
from pipeline.setup.adoption.adopt import Choices, adopt

pages = Blueprint("adoption", __name__)
_ADOPT = "/datasets/<dataset>/adopt"
# A column, and its new name or null.
_ANSWER = TypeAdapter(tuple[str, str | None])


def _choices() -> Choices:
    given = request.values
    try:
        renamed = dict(map(_ANSWER.validate_json, filter(None, given.getlist("answer"))))
    except ValidationError:
        abort(400, "That is no answer to a question of this page.")
    return Choices(renamed, given.getlist("skip"), given.getlist("table"))


@pages.get(_ADOPT)
def show(dataset: str) -> str:
    choices = _choices()
    return page("adopt.html", adoption=adopt(workspace(), dataset, choices), choices=choices, as_json=json.dumps)


@pages.post(_ADOPT)
def apply(dataset: str) -> Redirect | str:
    with deciding:
        adoption = adopt(workspace(), dataset, _choices())
        if adoption.signature != request.form.get("signature"):
            raise Refused(
                "The source or the definition has changed since this edit was shown.", "Go back and reload the page."
            )
        adoption.apply()
        if "run" not in request.form:
            return page("adopt.html", adoption=adoption)
        record = commands.run(workspace(), dataset, Options())
    if record.run is None:
        return page("adopt.html", adoption=adoption, not_run=prose.gist(record))
    return redirect(link(dataset, "runs", record.run), 303)
