"""Which SQL tests a plan runs, and what their failure does to it."""

import re

from pipeline.checks.check import Measure
from pipeline.checks.offending_rows import sql_test
from pipeline.checks.phases import DueTest, MayStop
from pipeline.definition.tolerances import CheckSetting
from pipeline.errors import Failure
from pipeline.run.failures import as_finding
from pipeline.run.plan import Draft, Run
from pipeline.values import digest

# What changes although no table does.
_MOVING = re.compile(r"\b(today|now)\s*\(|'now'|\b(current_date|current_timestamp|_versions|_changes)\b", re.IGNORECASE)


def run_tests(run: Run, draft: Draft) -> Draft:
    """For a load. No other plan notes a test as run, since only in a load every failure counts."""
    _judge(run, draft, "always")
    return draft.with_state(tests={name: _fingerprint(run, name) for name in run.dataset.tests})


def refuse_what_tests_find(run: Run, draft: Draft) -> Draft:
    _judge(run, draft, "if_worse")
    return draft


def warn_of_what_tests_find(run: Run, draft: Draft) -> Draft:
    """For an erasure and a rollback, which no test may prevent."""
    _judge(run, draft, "never")
    return draft


def _setting(run: Run, name: str) -> CheckSetting:
    return run.dataset.settings.checks.get(name, CheckSetting()).over(sql_test.setting(run.dataset, None))


def _fingerprint(run: Run, name: str) -> str:
    return digest(run.dataset.tests[name].text, _setting(run, name).model_dump())


def _judge(run: Run, draft: Draft, may_stop: MayStop) -> None:
    dataset, changes = run.dataset, run.changes
    for name, sql in dataset.tests.items():
        reads, setting = dataset.read_by(sql), _setting(run, name)
        is_new = run.before.tests.get(name) != _fingerprint(run, name) or changes.contract != changes.published
        is_moving = any(_MOVING.search(file.text) for file in dataset.files_of(sql))
        is_due = is_new or is_moving or run.options.full or any(map(changes.has_changed, reads))
        # A table that could not be staged has stopped the run.
        if not is_due or setting.severity == "off" or draft.failed.intersection(reads):
            continue
        checked = draft.table(reads[0]).rows if reads else 0
        try:
            run.gate.judge(DueTest(dataset, "", changes, name, setting, checked, is_new, may_stop))
        except Failure as failure:
            run.gate.report(
                sql_test.finding(Measure(failure.message, severity="warn", subject=name))
                if may_stop == "never"
                else as_finding(run.workspace, dataset.name, failure, changes.db)
            )
