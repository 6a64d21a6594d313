"""Tells of a dataset from outside its own runs, since a run that never comes cannot tell of itself."""

from collections.abc import Collection
from contextlib import ExitStack
from datetime import datetime

from pipeline import store
from pipeline.checks.events import NOTIFICATION
from pipeline.definition.loader import dataset_if_valid
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import RunRecord
from pipeline.report import logs
from pipeline.report.notifications import has_news, notify
from pipeline.report.standing import Standing
from pipeline.run.assessment import assess
from pipeline.run.failures import as_finding
from pipeline.store.journal import Journal
from pipeline.values import utc_now

_UNREPORTED = ("killed", "stuck", "overdue", "stale", "unwritable")


def look_after_others(workspace: Workspace, own: Collection[str] = ()) -> None:
    """Notify of trouble with the datasets other than `own`. A failure here is logged, and changes no outcome."""
    if not workspace.settings.notify:
        return
    for name in workspace.defined_datasets:
        if name not in own:
            try:
                tell_of(workspace, name, utc_now())
            except Exception as error:
                finding = as_finding(workspace, name, error, None).model_copy(update={"check": NOTIFICATION.name})
                record = RunRecord(dataset=name, outcome="error", started=utc_now(), findings=[finding])
                logs.write_run(workspace, record)


def tell_of(workspace: Workspace, name: str, now: datetime, *, everything: bool = False) -> None:
    """By default only of what the dataset's own runs cannot tell."""
    dataset = dataset_if_valid(workspace, name)
    try:
        with store.reading(workspace, name) as db:
            standing, latest = assess(workspace, db, dataset, now), Journal(db).latest()
            wanted = standing.condition in _UNREPORTED or (everything and standing.problem)
            if not wanted or not has_news(workspace, standing, Journal(db)):
                return
    except Failure as failure:
        if everything:
            findings = [as_finding(workspace, name, failure, None)]
            record = RunRecord(dataset=name, outcome="error", started=now, findings=findings)
            notify(workspace, Standing.after(record), None)
        return
    with ExitStack() as opened:
        try:
            # Under the lock if it can be had, so that of two lookouts only one tells, on whichever machine.
            db = opened.enter_context(store.connect(workspace, name, write=True, wait=2))
        except (Failure, OSError):
            db = opened.enter_context(store.connect(workspace, name))
        if (journal := Journal(db)).latest() == latest:  # Otherwise a run has come meanwhile, and tells for itself.
            notify(workspace, standing, journal)
