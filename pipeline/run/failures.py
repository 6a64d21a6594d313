"""Turns whatever went wrong into a finding that a steward can read."""

import re

from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid, Refused
from pipeline.records import Finding
from pipeline.report.logs import TRACEBACKS, write_traceback
from pipeline.secrets import scrub
from pipeline.store.database import Database
from pipeline.values import digest


def as_finding(
    workspace: Workspace, dataset: str, error: Exception, db: Database | None, table: str | None = None
) -> Finding:
    check, advice = "run", f"The next run tries again. The technical details are in {TRACEBACKS}."
    if isinstance(error, Failure):
        message, advice = error.message, error.advice
        if isinstance(error, Invalid):
            check, advice = "definition", advice or "Correct the definition, and run again."
    elif db and isinstance(error, db.ERRORS):
        message = f"The database reported: {db.explain(error)}."
    elif isinstance(error, OSError):
        message = f"The system reported: {error}."
    else:
        message = f"Something unexpected went wrong: {type(error).__name__}: {error}"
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
