"""Retention goes by the real clock, whatever time a run is given."""

from datetime import timedelta

import pytest

from pipeline.store import journal, retention
from pipeline.values import utc_now
from tests.conftest import PEOPLE

NEXT_YEAR, LONG_AGO = utc_now() + timedelta(days=365), utc_now() - timedelta(days=3650)


def run_changing(project, times):
    project.define(people=PEOPLE)
    for number, time in enumerate(times):
        project.fill("people", "id, name", [(1, f"{number} of {len(times)}")])
        project.run(now=time)


@pytest.mark.parametrize(
    "times",
    [[*[None] * 12, NEXT_YEAR], [*[None] * 11, LONG_AGO, None], [*[LONG_AGO] * 12, None]],
    ids=["ahead", "back", "replayed"],
)
def test_a_set_clock_erases_neither_history_nor_run_records(project, times):
    run_changing(project, times)
    assert project.value("SELECT count(*) FROM _history_people") == 12
    assert len(project.json("log", "-n", 99)) == 13
    project.cli("rollback", "shop", "--to", 1)


def test_a_set_clock_keeps_nothing_past_its_real_age(project, monkeypatch):
    run_changing(project, [NEXT_YEAR] * 12)
    for module in (retention, journal):
        monkeypatch.setattr(module, "utc_now", lambda: utc_now() + timedelta(days=91))
    run_changing(project, [None])
    assert project.value("SELECT count(*) FROM _history_people WHERE _until <= 12") == 0
    assert len(project.json("log", "-n", 99)) == 10
