"""A cursor holds from one process to the next, and a catch-up always ends."""

import os
import subprocess
import sys

import pytest

from pipeline import secrets, store
from pipeline.run import catch_up
from pipeline.store.production import Production
from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT

STEPS = """
    from pipeline.sources.feed import Records

    def pull(feed):
        step = feed.cursor["step"] = {step}
        yield Records({rows})
        feed.more = {more}
"""
NEXT, ONE_ROW = 'feed.cursor.get("step", 0) + 1', '[{"id": step, "name": "a"}]'


def define(project, step=NEXT, rows=ONE_ROW, more="False", **source):
    project.write("datasets/shop/source.py", STEPS.format(step=step, rows=rows, more=more))
    project.define({"type": "python", "function": "source.pull"} | source, people=PEOPLE | {"write": "merge"})


def in_a_new_process(project, monkeypatch):
    """Returns where the cursor then stands. Such a process has met no secret yet."""
    monkeypatch.setattr(secrets, "_known", set())
    project.run(None)
    return source_state(project).cursor["step"]


def source_state(project):
    with store.reading(project.workspace, "shop") as db:
        return Production(db).state().sources["db"]


def wrapper(project):
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "LOCKGATE_PYTHON": sys.executable}
    return subprocess.run([project.root / "bin/run_pipeline.sh"], env=environment, timeout=200).returncode


@pytest.mark.parametrize(
    ("name", "resets"),
    [("keyword", True), ("author", True), ("sort_key", True), ("password", False), ("api_key", False)],
)
@pytest.mark.parametrize("through", ["value", "variable", "url"])
def test_only_a_changed_setting_that_is_no_secret_resets_the_cursor(local, monkeypatch, name, resets, through):
    steps = []
    for value in ("tolstoy", "tolstoy", "chekhov"):
        monkeypatch.setenv(name.upper(), value)
        if through == "url":
            define(local, url=f"http://127.0.0.1:1/?{name}={value}")
        else:
            define(local, settings={name: value if through == "value" else f"${{{name.upper()}}}"})
        steps.append(in_a_new_process(local, monkeypatch))
    assert steps == [1, 2, 1 if resets else 3]
    assert secrets.scrub("by chekhov") == ("by chekhov" if resets else "by ***")


def test_the_secret_of_another_source_has_no_bearing(local, monkeypatch):
    define(local, settings={"region": "europe"})
    in_a_new_process(local, monkeypatch)
    secrets.remember("europe")
    local.run()
    assert source_state(local).cursor == {"step": 2}


def test_a_stored_identity_still_holds(local, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t0ken-of-the-shop")
    settings = {"page_rows": 10, "token": "${SHOP_TOKEN}", "spare_key": "${SPARE_KEY:-}", "city": "${CITY:-Oslo}"}
    define(local, url="http://me:pa55word@127.0.0.1:1/?app_key=k3y-k3y&q=1", settings=settings)
    local.run()
    assert source_state(local).settings == "90c96a807f2742b473dacf34d5284777"


def test_the_wrapper_catches_up_with_a_source_that_has_a_keyword(local):
    define(local, more="step < 2", settings={"keyword": "tolstoy", "token": "written-out"})
    assert wrapper(local) == 0 and len(local.rows("people")) == 2


def test_the_wrapper_ends_a_source_that_goes_round_in_circles(local):
    define(local, step='1 - feed.cursor.get("step", 0)', more="True")
    assert wrapper(local) == 1 and "its cursor has come back" in local.log


@pytest.mark.parametrize(
    ("rows", "reason"), [("[]", "3 steps in a row have brought no record"), ('[{"id": 1, "name": "a"}]', "5 steps")]
)
def test_a_cursor_that_moves_and_brings_nothing_is_ended_and_the_next_run_goes_on(local, monkeypatch, rows, reason):
    monkeypatch.setattr(catch_up, "MOST_EMPTY_STEPS", 3)
    monkeypatch.setattr(catch_up, "MOST_UNCHANGED_STEPS", 5)
    define(local, rows=rows, more="True")
    assert reason in local.run("error").findings[-1].message
    local.cli("status", code=1)
    reached = source_state(local).cursor["step"]
    define(local, more=f"step < {reached + 8}")
    assert local.run().tables["people"].inserted == 8
