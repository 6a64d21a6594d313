"""Any sequence of files, runs, decisions, restores and erasures keeps the promises."""

import itertools
import json
import tempfile
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.folder_model import JUNK, Drop, Published, Row
from tests.support.harness import Project
from tests.support.machines import explore

COLUMNS = {"serial": "integer", "person": "integer", "amount": "decimal"}
ROWS = st.dictionaries(st.integers(1, 5), st.sampled_from([10, 20, 30, 40, JUNK]), min_size=1, max_size=4)
CHOICE = st.integers(0, 99)
THEN = st.sampled_from(["run", "run", "stage", None])


def plain(rows):
    return sorted((row.serial, row.person, row.amount) for row in rows)


class Folder(RuleBasedStateMachine):
    def __init__(self, new_database):
        super().__init__()
        self.resources = ExitStack()
        folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.project = project = Project(folder, new_database(self.resources))
        project.define(
            {"type": "file", "path": "in/*.csv"},
            balances={"write": "merge", "key": "person", "columns": COLUMNS},
            payments={"write": "append", "key": "serial", "columns": COLUMNS},
            lines={"write": "merge", "key": [], "columns": COLUMNS},
            owing={"model": "owing.sql", "key": "person", "columns": {"person": "integer"}},
        )
        project.write("datasets/shop/owing.sql", "SELECT person FROM {{ ref('balances') }} AS b WHERE amount > 25")
        (folder / "archive").mkdir()
        self.serials, self.today = itertools.count(1), 500
        self.folder, self.saved, self.renamed = {}, [], {}
        self.versions = [Published()]
        self.rolled_back, self.forgotten = False, set()
        # The files that each waiting run has read, and how it ended.
        self.waiting = {}
        self.as_promoted, self.backup = {}, None

    def teardown(self):
        self.resources.close()

    @property
    def published(self):
        return self.versions[-1]

    def put(self, drop, then):
        self.folder[drop.name] = drop
        self.project.write(drop.name, drop.text)
        if then:
            self.pull(then)

    def new_drop(self, day, amounts):
        rows = [Row(next(self.serials), who, n if n == JUNK else f"{n}.25") for who, n in amounts.items()]
        return Drop(day, f"in/{date(2025, 1, 1) + timedelta(day)} part {rows[0].serial:03}.csv", tuple(rows))

    def pick(self, choice):
        return list(self.folder.values())[choice % len(self.folder)]

    def is_loaded(self, drop):
        first_name = self.renamed.get(drop.name, drop.name)
        namesakes = [old for old in self.published.loaded if self.renamed.get(old.name, old.name) == first_name]
        return bool(namesakes) and namesakes[-1].text == drop.text

    def loading(self, drops):
        after = self.published
        for drop in drops:
            after = after.load(drop)
        for person in self.forgotten:
            after = after.without(person)
        return after

    def pull(self, command):
        arrived = [drop for drop in self.folder.values() if not self.is_loaded(drop) and drop not in self.saved]
        read = sorted([*self.saved, *arrived], key=lambda drop: (drop.day, drop.name.removesuffix(".csv")))

        def is_covered(number, drop):
            later = read[number + 1 :]
            continued = any(other.name == drop.name or other.text == drop.text for other in later)
            return continued and self.folder.get(drop.name) != drop

        read = self.saved = [drop for number, drop in enumerate(read) if not is_covered(number, drop)]
        record = getattr(self.project, command)(None)
        assert record.outcome in ("promoted", "staged", "unchanged", "held"), record.findings
        known = {row for drop in self.published.loaded for row in drop.rows} | {*self.published.payments.values()}
        all_bad = any(not drop.good and not known & {*drop.rows} and drop is read[-1] for drop in read)
        if all_bad or self.published.is_set_back_by(read):
            assert record.outcome == "held"
        newest = max((drop.day for drop in self.published.loaded), default=0)
        if all(drop.good == list(drop.rows) and drop.day > newest for drop in read) and not self.rolled_back:
            assert record.outcome != "held", record.findings
        if record.outcome != "held":
            self.waiting = {}
        if record.outcome in ("held", "staged"):
            self.project.cli("show", "shop", record.run)
            self.waiting[record.run] = (read, record.outcome)
        else:
            self.publish(read, is_version=record.outcome == "promoted")

    def publish(self, read, is_version=True):
        after = self.loading(read)
        if is_version:
            self.versions.append(after)
            self.rolled_back = False
        else:
            # A rollback to this version knows nothing of files that came later and changed nothing.
            self.as_promoted.setdefault(len(self.versions) - 1, self.published)
            self.versions[-1] = after
        self.saved, self.waiting = [drop for drop in self.saved if drop not in read], {}

    @initialize()
    def first_load(self):
        self.put(self.new_drop(self.today, {1: 10, 2: 30}), "run")

    @rule(amounts=ROWS, late=st.sampled_from([0, 0, 0, 1, 3]), then=THEN)
    def a_file_arrives(self, amounts, late, then):
        self.today += not late
        self.put(self.new_drop(self.today - late, amounts), then)

    @rule(then=THEN, whole=st.booleans())
    def a_file_arrives_cut_off(self, then, whole):
        self.today += 1
        drop = self.new_drop(self.today, {3: 20, 4: 30, 5: 10, 1: 40})
        self.put(drop._replace(cut=True), then)
        if whole:
            self.put(drop, "run")

    @precondition(lambda self: self.folder)
    @rule(choice=CHOICE, then=THEN)
    def a_file_is_sent_again(self, choice, then):
        drop = self.pick(choice)
        self.put(drop._replace(name=drop.name.replace(".csv", f" copy {next(self.serials):03}.csv")), then)

    @precondition(lambda self: self.folder)
    @rule(choice=CHOICE)
    def a_loaded_file_is_renamed(self, choice):
        if self.is_loaded(drop := self.pick(choice)) and not self.waiting and not self.saved:
            renamed = self.folder.pop(drop.name)._replace(name=drop.name.replace(".csv", " done.csv"))
            (self.project.root / drop.name).rename(self.project.root / renamed.name)
            self.folder[renamed.name] = renamed
            self.renamed[renamed.name] = self.renamed.get(drop.name, drop.name)

    @precondition(lambda self: self.folder)
    @rule(choice=CHOICE)
    def a_file_is_moved_away(self, choice):
        name = self.folder.pop(self.pick(choice).name).name
        (self.project.root / name).rename(self.project.root / "archive" / str(next(self.serials)))

    @rule(command=st.sampled_from(["run", "stage"]))
    def the_schedule_fires(self, command):
        self.pull(command)

    @precondition(lambda self: self.waiting)
    @rule(choice=CHOICE)
    def a_waiting_run_is_published(self, choice):
        run = list(self.waiting)[choice % len(self.waiting)]
        read, outcome = self.waiting[run]
        if outcome == "held":
            self.project.cli("approve", "shop", run)
        elif run == max(self.waiting) == self.project.json("log")[0]["run"]:
            self.project.promote()
        else:
            return
        self.publish(read)

    @precondition(lambda self: self.waiting)
    @rule()
    def the_latest_is_rejected(self):
        read, _ = self.waiting[run := max(self.waiting)]
        discarded = self.project.json("reject", "shop", run)["discarded"]
        assert set(discarded) <= {f"the saved copy of {drop.name}" for drop in read}
        self.saved = [drop for drop in self.saved if f"the saved copy of {drop.name}" not in discarded]
        self.waiting = {}

    @precondition(lambda self: len(self.versions) > 2)
    @rule(choice=CHOICE)
    def rollback(self, choice):
        number = choice % (len(self.versions) - 2) + 1
        self.project.cli("rollback", "shop", "--to", number, "--remove-appended")
        self.versions.append(self.as_promoted.get(number, self.versions[number]))
        self.waiting, self.rolled_back = {}, True

    @precondition(lambda self: self.published.balances)
    @rule(choice=CHOICE)
    def someone_is_forgotten(self, choice):
        person = list(self.published.balances)[choice % len(self.published.balances)]
        self.project.cli("forget", "shop", "balances", person, code=3 if self.saved else 0)
        if not self.saved:
            self.forgotten.add(person)
            self.versions = [version.without(person) for version in (*self.versions, self.published)]
            self.as_promoted = {number: version.without(person) for number, version in self.as_promoted.items()}
            self.waiting = {}

    @rule()
    def a_backup_is_taken_or_restored(self):
        if self.backup is None:
            self.backup = (
                self.project.back_up(),
                [*self.versions],
                {**self.as_promoted},
                self.rolled_back,
                {*self.forgotten},
            )
        else:
            restore, self.versions, self.as_promoted, self.rolled_back, self.forgotten = self.backup
            restore()
            self.waiting, self.backup = {}, None

    @invariant()
    def production_equals_the_model(self):
        expected, actual = self.published, self.project.contents()
        assert actual["version"] == len(self.versions) - 1
        assert sorted(actual["balances"]) == plain(expected.balances.values())
        assert actual["payments"] == plain(expected.payments.values())
        assert sorted(row[:3] for row in actual["lines"]) == plain(itertools.chain(*expected.lines.values()))
        assert actual["owing"] == sorted((who,) for who, row in expected.balances.items() if float(row.amount) > 25)
        # Every row is accounted for.
        set_aside = {
            int(json.loads(record)["serial"]) for table, *_, record in actual["quarantine"] if table == "payments"
        }
        assert set_aside | {*expected.payments} == {row.serial for drop in expected.loaded for row in drop.rows}

    @invariant()
    def what_was_read_is_not_lost(self):
        assert self.project.json("status", code=None)[0]["saved_pulls"] == len(self.saved)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_drop_folder_keeps_the_promises(store, request):
    explore(Folder, request.getfixturevalue("server") if store == "postgres" else None)
