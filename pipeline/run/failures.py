"""Turns whatever went wrong into a finding that a steward can read."""

import re

from pipeline.definition.dataset import quoting_for
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid, Refused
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
    is_own_file = str(error.filename).startswith(tuple(str(workspace.root / own) for own in _OWN_FILES))
    return f"The system reported: {error if is_own_file else quoted_os_error(error)}."


def as_finding(
    workspace: Workspace, dataset: str, error: Exception, db: Database | None, table: str | None = None
) -> Finding:
    check, advice = "run", f"The next run tries again. The technical details are in {TRACEBACKS}."
    if isinstance(error, Failure):
        message, advice = error.message, error.advice
        if isinstance(error, Invalid):
            check, advice = "definition", advice or "Correct the definition, and run again."
    else:
        with quoting_for(workspace, dataset):
            message = _explain(error, workspace, db)
    if not isinstance(error, Invalid | Refused) or error.__cause__:
        write_traceback(workspace, dataset, error, message)
    refused = isinstance(error, Refused)
    return Finding(
        check="promotion" if refused else check,
        severity="block" if refused else "error",
        table=table,
        message=scrub(message),
        advice=scrub(advice),
        topic=re.sub(r"[0-9]+", "", scrub(message)),
        signature=digest(table, scrub(message)),
    )
