"""Tells someone, through Apprise, when a dataset gets a problem and when it recovers."""

import json
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from pipeline import secrets
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.report import prose
from pipeline.report.standing import Standing
from pipeline.store.journal import Journal
from pipeline.store.run_files import NoteFile
from pipeline.values import digest

if TYPE_CHECKING:
    import apprise

_NOTE = "notified"
_FINDINGS_TOLD = 10
# Stands for the last problem once a steward has dealt with it, so that the next is news even if it is the same.
_DECIDED = "decided"
_HEADLINES = {
    "killed": "was killed",
    "stuck": "is stuck",
    "overdue": "is overdue",
    "stale": "is stale",
    "unwritable": "cannot be written",
    "unreadable": "has a file that cannot be read",
}


def notify(workspace: Workspace, standing: Standing, journal: Journal | None) -> None:
    """Each address hears of a problem once, however many runs it lasts."""
    before = _recall(workspace, standing.dataset, journal)
    told, failed = dict(before), []
    for number, address in enumerate(workspace.settings.notify, 1):
        identity = digest(address)
        last = told.get(identity)
        if standing.condition == "rejected":
            told[identity] = last and _rejection(standing)
        elif standing.condition == "due":
            told[identity] = last and _DECIDED
        elif last and last == standing.earlier_problem:
            told[identity] = standing.problem
        elif _is_news(standing, last):
            if _send(workspace, address, standing):
                told[identity] = standing.problem
            else:
                failed.append(str(number))
    if told != before:
        _remember(workspace, standing.dataset, journal, told)
    if failed:
        raise Failure(f"Address {' and '.join(failed)} under notify in lockgate.yml is wrong or did not answer.")


def has_news(workspace: Workspace, standing: Standing, journal: Journal | None) -> bool:
    told = _recall(workspace, standing.dataset, journal)
    return any(_is_news(standing, told.get(digest(address))) for address in workspace.settings.notify)


def _is_news(standing: Standing, last: str | None) -> bool:
    if standing.condition == "well":
        return last is not None
    # Once a steward has rejected a run, only a run that is held for the very same rows is old news.
    is_rejected_hold = standing.condition == "held" and last == _rejection(standing)
    return standing.problem not in (None, last) and not is_rejected_hold


def _rejection(standing: Standing) -> str:
    return digest("rejected", sorted(standing.record.holds if standing.record else ()))


def _recall(workspace: Workspace, dataset: str, journal: Journal | None) -> dict[str, str | None]:
    """By each address's digest, the last problem that it was told of. A file stands in while the journal is down."""
    saved = NoteFile(workspace.root, dataset, _NOTE).read()
    if journal and not saved:
        with suppress(journal.db.ERRORS):
            saved = journal.note(_NOTE)
    told: dict[str, str | None] = json.loads(saved or "{}")
    return told


def _remember(workspace: Workspace, dataset: str, journal: Journal | None, told: dict[str, str | None]) -> None:
    file = NoteFile(workspace.root, dataset, _NOTE)
    if journal and journal.db.writable:
        with suppress(journal.db.ERRORS):
            journal.set_note(_NOTE, json.dumps(told))
            file.remove()
            return
    file.write(json.dumps(told))


def sender_for(url: str) -> "apprise.Apprise | None":
    import apprise

    logging.getLogger("apprise").disabled = True  # Its messages quote the address, tokens and all.
    secrets.remember(url)
    sender = apprise.Apprise()
    return sender if sender.add(url) else None


def _wording(standing: Standing) -> tuple[str, list[str]]:
    record = standing.record
    if standing.condition in _HEADLINES or record is None:
        return f"{standing.dataset} {_HEADLINES[standing.condition]}", [standing.message, f"Next: {standing.next}"]
    if standing.condition == "well":
        return f"{prose.title(record)} has recovered", [prose.effect(record)]
    findings = [prose.brief(finding) for finding in prose.by_severity(record.findings)[:_FINDINGS_TOLD]]
    lines = [*findings, prose.effect(record), prose.next_step(record)]
    return f"{prose.title(record)} ended as {record.outcome}", lines


def _send(workspace: Workspace, address: str, standing: Standing) -> bool:
    import apprise

    try:
        sender = sender_for(workspace.expand(address))
    except Failure:
        return False
    headline, lines = _wording(standing)
    return sender is not None and bool(
        sender.notify(
            title=f"Lockgate: {headline}",
            body=secrets.scrub("\n".join(filter(None, lines))),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType.FAILURE if standing.problem else apprise.NotifyType.SUCCESS,
        )
    )
