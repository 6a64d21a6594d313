"""The overview, runs and decisions, quarantine and the changelog."""

import threading
from contextlib import suppress
from dataclasses import dataclass

from flask import Blueprint, Response, redirect, request
from werkzeug import Response as Redirect

from pipeline.console.page import download, page, whole_number, workspace
from pipeline.console.templating import link
from pipeline.errors import Failure, Refused
from pipeline.records import RunRecord
from pipeline.report import prose
from pipeline.steward import decisions
from pipeline.steward.diff import diff_versions
from pipeline.steward.quarantine_listing import Choice, export_quarantine, quarantine
from pipeline.steward.review import ROWS_SHOWN, review
from pipeline.steward.runs import recent_runs
from pipeline.steward.status import Status, status
from pipeline.steward.trends import changelog_entries
from pipeline.values import utc_now

pages = Blueprint("steward", __name__)
PAGE_ROWS = 50
_RUNS_IN_STRIP = 24
_RUN = "/datasets/<dataset>/runs/<int(min=1, max=2147483647):run>"
# The engine takes one run at a time per process.
_deciding = threading.Lock()


@dataclass(frozen=True)
class _Overview:
    status: Status
    runs: list[RunRecord]
    enabled: bool

    @property
    def needs_you(self) -> bool:
        in_use = self.enabled or self.status.run
        return bool(in_use and (self.status.waiting or self.status.held_run))


def _standing(dataset: str, runs: int) -> _Overview:
    place, records = workspace(), []
    with suppress(Failure):  # The status tells why.
        records = recent_runs(place, dataset, runs)
    return _Overview(status(place, dataset, utc_now()), records, dataset in place.settings.datasets)


def _start() -> int:
    return ((whole_number("page") or 1) - 1) * PAGE_ROWS


@pages.get("/")
def overview() -> str:
    names = dict.fromkeys([*workspace().settings.datasets, *workspace().defined_datasets])
    return page("overview.html", standings=[_standing(name, _RUNS_IN_STRIP) for name in names])


@pages.get("/datasets/<dataset>")
def runs(dataset: str) -> str:
    start = _start()
    return page("runs.html", standing=_standing(dataset, start + PAGE_ROWS + 1), start=start, size=PAGE_ROWS)


@pages.get(_RUN)
def run(dataset: str, run: int) -> str:
    return page("run.html", review=review(workspace(), dataset, run, any_size="diff" in request.args))


@pages.post(f"{_RUN}/<any(approve, reject):verdict>")
def decide(dataset: str, run: int, verdict: str) -> Redirect:
    act = decisions.approve if verdict == "approve" else decisions.reject
    with _deciding:
        record = act(workspace(), dataset, run, request.form.get("note", "").strip())
    if record.exit_code:
        raise Refused(prose.gist(record), prose.effect(record))
    return redirect(link(dataset, "runs", record.run), 303)


def _choice(dataset: str) -> Choice:
    texts = {name: request.args.get(name, "") for name in ("reason", "key", "search", "sort")}
    table, descending = request.args.get("table") or None, bool(request.args.get("descending"))
    return Choice(dataset, table, run=whole_number("run"), descending=descending, **texts)


@pages.get("/datasets/<dataset>/quarantine")
def set_aside(dataset: str) -> str:
    choice, start = _choice(dataset), _start()
    found = quarantine(workspace(), choice, limit=PAGE_ROWS, offset=start)
    narrowed = choice.table or choice.reason or choice.key or choice.search
    whole = quarantine(workspace(), Choice(dataset, run=choice.run), limit=0) if narrowed else found
    return page("quarantine.html", choice=choice, found=found, whole=whole, start=start, size=PAGE_ROWS)


@pages.get("/datasets/<dataset>/quarantine.csv")
def set_aside_file(dataset: str) -> Response:
    return download(f"{dataset}-quarantine.csv", lambda path: export_quarantine(workspace(), _choice(dataset), path))


@pages.get("/datasets/<dataset>/changelog")
def changelog(dataset: str) -> str:
    start = _start()
    entries = changelog_entries(workspace(), dataset, start, PAGE_ROWS + 1)
    return page("changelog.html", entries=entries, start=start, size=PAGE_ROWS)


@pages.get("/datasets/<dataset>/versions")
def versions(dataset: str) -> str:
    first, last = whole_number("first"), whole_number("last")
    return page("versions.html", diff=diff_versions(workspace(), dataset, first and first - 1, last, limit=ROWS_SHOWN))
