"""The overview, runs and decisions, and quarantine."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from flask import Blueprint, Response, request
from werkzeug import Response as Redirect

from pipeline.console.page import PAGE_ROWS, decided, download, first_row, page, whole_number, workspace
from pipeline.errors import Failure
from pipeline.steward import decisions
from pipeline.steward.failed_rules import export_failures, failures
from pipeline.steward.past_runs import PastRun
from pipeline.steward.quarantine_listing import Choice, export_quarantine, quarantine
from pipeline.steward.run_review import review
from pipeline.steward.runs import recent_runs
from pipeline.steward.status import Status, status
from pipeline.values import utc_now

pages = Blueprint("steward", __name__)
_RUNS_IN_STRIP = 24
_RUN = "/datasets/<dataset>/runs/<int(min=1, max=2147483647):run>"


@dataclass(frozen=True)
class _Overview:
    status: Status
    runs: list[PastRun]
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


@pages.get("/")
def overview() -> str:
    names = dict.fromkeys([*workspace().settings.datasets, *workspace().defined_datasets])
    return page("overview.html", standings=[_standing(name, _RUNS_IN_STRIP) for name in names])


@pages.get("/datasets/<dataset>")
def runs(dataset: str) -> str:
    start = first_row()
    return page("runs.html", standing=_standing(dataset, start + PAGE_ROWS + 1), start=start, size=PAGE_ROWS)


@pages.get(_RUN)
def run(dataset: str, run: int) -> str:
    return page("run.html", review=review(workspace(), dataset, run))


@pages.post(f"{_RUN}/<any(approve, reject):verdict>")
def decide(dataset: str, run: int, verdict: str) -> Redirect:
    act = decisions.approve if verdict == "approve" else decisions.reject
    return decided(lambda note: act(workspace(), dataset, run, note))


@pages.post("/datasets/<dataset>/reject-file")
def reject_file(dataset: str) -> Redirect:
    return decided(partial(decisions.reject_file, workspace(), dataset, request.form.get("file", "")))


@pages.get(f"{_RUN}/failures")
def failed_rows(dataset: str, run: int) -> str:
    rule, start = whole_number("rule") or 1, first_row()
    (failure,) = failures(workspace(), dataset, run, rule=rule, limit=PAGE_ROWS, offset=start).rules
    return page("failures.html", run=run, failure=failure, start=start, size=PAGE_ROWS)


@pages.get(f"{_RUN}/failures.csv")
def failed_rows_file(dataset: str, run: int) -> Response:
    write = partial(export_failures, workspace(), dataset, run, rule=whole_number("rule"))
    return download(f"{dataset}-run-{run}-failures.csv", write)


def _choice(dataset: str) -> Choice:
    texts = {name: request.args.get(name, "") for name in ("reason", "key", "search", "sort")}
    table, descending = request.args.get("table") or None, bool(request.args.get("descending"))
    return Choice(dataset, table, run=whole_number("run"), descending=descending, **texts)


@pages.get("/datasets/<dataset>/quarantine")
def set_aside(dataset: str) -> str:
    choice, start = _choice(dataset), first_row()
    found = quarantine(workspace(), choice, limit=PAGE_ROWS, offset=start)
    narrowed = choice.table or choice.reason or choice.key or choice.search
    whole = quarantine(workspace(), Choice(dataset, run=choice.run), limit=0) if narrowed else found
    return page("quarantine.html", choice=choice, found=found, whole=whole, start=start, size=PAGE_ROWS)


@pages.get("/datasets/<dataset>/quarantine.csv")
def set_aside_file(dataset: str) -> Response:
    return download(f"{dataset}-quarantine.csv", lambda path: export_quarantine(workspace(), _choice(dataset), path))
