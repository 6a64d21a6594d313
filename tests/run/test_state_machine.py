"""Any sequence of source edits, runs, failures and decisions ends where the plain model does."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.harness import Project
from tests.support.machines import explore
from tests.support.model import DELETION_TOLERANCE, Published, next_version

COLUMNS = {"teams": ("id", "name"), "members": ("id", "team", "score")}
TEAM = st.tuples(st.integers(1, 4), st.sampled_from(["red", "blue", None]))
MEMBER = st.tuples(
    st.sampled_from([*range(1, 9), None]), st.sampled_from([1, 2, 3, 4, None]), st.sampled_from([0, 1, "junk"])
)
CHUNK_ROWS = st.sampled_from([1, 2, 3, 1000])


class Pipeline(RuleBasedStateMachine):
    def __init__(self, new_database):
        super().__init__()
        self.resources = ExitStack()
        folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.project = Project(folder, new_database(self.resources))
        self.project.define(
            settings={
                "checks": {"quarantine_limit": "off", "deletion_limit": {"rows": DELETION_TOLERANCE, "share": 0}}
            },
            teams={"columns": {"id": "integer", "name": {"type": "text", "required": True}}},
            members={
                "columns": {"id": "integer", "team": {"type": "integer", "references": "teams.id"}, "score": "integer"}
            },
        )
        self.source = {}
        self.versions = [Published()]
        # What the latest held run would publish.
        self.waiting = None
        self.rolled_back = False

    def teardown(self):
        self.resources.close()

    def write_source(self):
        for table, records in self.source.items():
            self.project.fill(table, ", ".join(COLUMNS[table]), records)

    @initialize()
    def first_load(self):
        self.source = {"teams": [(n, "red") for n in (1, 2, 3)], "members": [(n, n % 2 + 1, 0) for n in range(1, 7)]}
        self.run(1000)

    @rule(
        teams=st.lists(TEAM, max_size=2),
        members=st.lists(MEMBER, max_size=3),
        replace=st.booleans(),
        chunk_rows=st.none() | CHUNK_ROWS,
    )
    def write_records(self, teams, members, replace, chunk_rows):
        for table, records in (("teams", teams), ("members", members)):
            replaced = {record[0] for record in records if replace}
            self.source[table] = [record for record in self.source[table] if record[0] not in replaced] + records
        if chunk_rows:
            self.run(chunk_rows)

    @rule(
        table=st.sampled_from(list(COLUMNS)),
        start=st.integers(0, 3),
        length=st.integers(1, 6),
        chunk_rows=st.none() | CHUNK_ROWS,
    )
    def remove_records(self, table, start, length, chunk_rows):
        del self.source[table][start : start + length]
        if chunk_rows:
            self.run(chunk_rows)

    @rule(chunk_rows=CHUNK_ROWS)
    def run(self, chunk_rows):
        self.write_source()
        self.project.configure(chunk_rows=chunk_rows)
        before = self.versions[-1]
        after, held = next_version(before, **self.source)
        held |= self.rolled_back and after != before
        self.waiting = after if held else None
        record = self.project.run("held" if held else "unchanged" if after == before else "promoted")
        for table, counts in record.tables.items():
            old, new = getattr(before, table), getattr(after, table)
            updated = sum(old[key] != new[key] for key in old.keys() & new.keys())
            assert (counts.inserted, counts.updated, counts.deleted) == (
                len(new.keys() - old.keys()),
                updated,
                len(old.keys() - new.keys()),
            )
            if counts.read:
                assert (counts.read, counts.quarantined) == (
                    len(self.source[table]),
                    sum(entry[0] == table for entry in after.quarantine),
                )
        if record.outcome == "promoted":
            self.versions.append(after)

    @precondition(lambda self: self.waiting is not None)
    @rule()
    def approve(self):
        self.project.cli("approve", "shop", self.project.json("diff", "shop")["run"])
        self.versions.append(self.waiting)
        self.waiting, self.rolled_back = None, False

    @precondition(lambda self: self.waiting is not None)
    @rule()
    def reject(self):
        self.project.cli("reject", "shop", self.project.json("diff", "shop")["run"])
        self.waiting = None

    @precondition(lambda self: len(self.versions) > 2)
    @rule(choice=st.integers(0, 99))
    def rollback(self, choice):
        version = choice % (len(self.versions) - 2) + 1
        self.project.cli("rollback", "shop", "--to", version)
        self.versions.append(self.versions[version])
        self.waiting, self.rolled_back = None, True

    @rule(fault=st.sampled_from(["no source", "new column", "null row"]))
    def failed_run(self, fault):
        self.write_source()
        if fault == "no source":
            self.project.source.unlink()
        else:
            self.project.sql(
                "ALTER TABLE members ADD x" if fault == "new column" else "INSERT INTO teams VALUES (NULL, NULL)"
            )
        outcome = "error" if fault == "no source" else "blocked"
        self.project.run(outcome)
        self.project.promote(outcome)

    @invariant()
    def production_equals_the_model(self):
        expected, actual = self.versions[-1], self.project.contents()
        assert actual["version"] == len(self.versions) - 1
        for table in COLUMNS:
            assert actual[table] == sorted(getattr(expected, table).values())
        stored = [(table, json.loads(record)) for table, _, _, record in actual["quarantine"]]
        wanted = [
            (table, {name: str(value) for name, value in zip(COLUMNS[table], record, strict=True) if value is not None})
            for table, record in expected.quarantine
        ]
        assert len(stored) == len(wanted) and all(entry in stored for entry in wanted)
        (status,) = self.project.json("status", code=None)
        assert (status["rows"], status["quarantined"]) == (
            {table: len(actual[table]) for table in COLUMNS},
            len(wanted),
        )


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_production_equals_the_model(store, request):
    explore(Pipeline, request.getfixturevalue("server") if store == "postgres" else None)
