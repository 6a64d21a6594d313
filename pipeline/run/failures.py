"""Turns whatever went wrong into a finding that a steward can read."""

import traceback

from pipeline.checks.check import Measure
from pipeline.checks.events import DEFINITION, PROMOTION, RUN
from pipeline.definition.loader import quoting_for
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid, Refused, with_causes
from pipeline.quoting import error_kind, quoted, quoted_os_error
from pipeline.records import Finding
from pipeline.report.logs import TRACEBACKS, write_traceback
from pipeline.secrets import scrub
from pipeline.store.database import Database
from pipeline.values import digest

_OWN_FILES = ("prod", "staging", "logs", "changelog.md")


def _explain(error: Exception, workspace: Workspace, db: Database | None) -> str:
    if db and isinstance(error, db.ERRORS):
        return f"The database reported: {db.explain(error)}."
    if not isinstance(error, OSError):
        return f"Something unexpected went wrong: {quoted(f'{type(error).__name__}: {error}', error_kind(error))}"
    is_own_file = str(error.filename).startswith(tuple(str(workspace.home / own) for own in _OWN_FILES))
    return f"The system reported: {error if is_own_file else quoted_os_error(error)}."


def as_finding(
    workspace: Workspace, dataset: str, error: Exception, db: Database | None, table: str | None = None
) -> Finding:
    check = RUN
    if isinstance(error, Refused):
        check = PROMOTION
    elif isinstance(error, Invalid):
        check = DEFINITION
    if isinstance(error, Failure):
        message, advice = error.message, error.advice
    else:
        advice = f"The next run tries again. The technical details are in {TRACEBACKS}."
        if db and isinstance(error, db.ERRORS) and db.blames_statement(error):
            advice += f" If production was edited by hand, `lockgate doctor {dataset}` says what to do."
        with quoting_for(workspace, dataset):
            message = _explain(error, workspace, db)
    if check is RUN or error.__cause__:
        write_traceback(workspace, dataset, error, message)
    return check.finding(Measure(scrub(message), advice=scrub(advice), topic=_origin(error)), table)


def _origin(error: Exception) -> str:
    """The same for as long as a failure is raised at the same lines, whatever figures its message has."""
    ends = [(type(link), list(traceback.walk_tb(link.__traceback__))[-1:]) for link in with_causes(error)]
    return digest([(kind, frame.f_code.co_filename, line) for kind, end in ends for frame, line in end])
