"""Tells someone, through Apprise, when a dataset gets a problem and when it recovers."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import secrets
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.store.journal import Journal
from pipeline.values import digest

if TYPE_CHECKING:
    import apprise

_PROBLEMS = ("held", "blocked", "error")
_NOTE = "notified"


def notify(workspace: Workspace, record: RunRecord, journal: Journal | None) -> None:
    """Each address hears of a problem once, however many runs it lasts."""
    if not workspace.settings.notify or record.outcome not in (*_PROBLEMS, "promoted", "unchanged", "rejected"):
        return
    stopping = {
        (f.check, f.table or "", f.column or "") for f in record.findings if f.severity in ("error", "block", "hold")
    }
    problem = digest(record.outcome, sorted(stopping)) if record.outcome in _PROBLEMS else None
    # Once a steward has rejected a run, only a run that is held for the very same rows is old news.
    dismissed = digest("rejected", sorted(record.holds))
    file = workspace.root / "staging" / f"{record.dataset}.notified"
    told, failed = _recall(journal, file), []
    for number, address in enumerate(workspace.settings.notify, 1):
        last = told.get(identity := digest(address))
        if record.outcome == "rejected":
            told[identity] = last and dismissed
        elif last != problem and not (record.outcome == "held" and last == dismissed):
            if _send(workspace, address, record):
                told[identity] = problem
            else:
                failed.append(str(number))
    _remember(journal, file, told)
    if failed:
        raise Failure(f"Address {' and '.join(failed)} under notify in lockgate.yml is wrong or did not answer.")


def _recall(journal: Journal | None, file: Path) -> dict[str, str | None]:
    """From the journal, or from the file that stands in for it while the database cannot be reached."""
    saved = file.read_text() if file.exists() else None
    if journal and not saved:
        with suppress(journal.db.ERRORS):
            saved = journal.note(_NOTE)
    told: dict[str, str | None] = json.loads(saved or "{}")
    return told


def _remember(journal: Journal | None, file: Path, told: dict[str, str | None]) -> None:
    if journal:
        with suppress(journal.db.ERRORS):
            journal.set_note(_NOTE, json.dumps(told))
            file.unlink(missing_ok=True)
            return
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(told))


def sender_for(url: str) -> "apprise.Apprise | None":
    import apprise

    logging.getLogger("apprise").disabled = True  # Its messages quote the address, tokens and all.
    secrets.remember(url)
    sender = apprise.Apprise()
    return sender if sender.add(url) else None


def _send(workspace: Workspace, address: str, record: RunRecord) -> bool:
    import apprise

    try:
        sender = sender_for(workspace.expand(address))
    except Failure:
        return False
    recovered = record.outcome not in _PROBLEMS
    findings = [] if recovered else [prose.brief(finding) for finding in prose.by_severity(record.findings)[:10]]
    body = "\n".join(filter(None, (*findings, prose.effect(record), prose.next_step(record))))
    return sender is not None and bool(
        sender.notify(
            title=f"Lockgate: {prose.title(record)} {'has recovered' if recovered else f'ended as {record.outcome}'}",
            body=secrets.scrub(body),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType.SUCCESS if recovered else apprise.NotifyType.FAILURE,
        )
    )
