"""Pulls that load in one run end as they would had each had a run of its own."""

import json
from random import Random

import pytest

from tests.support.harness import Project

COLUMNS = {"case": "integer", "id": "integer", "at": "integer", "v": {"type": "integer", "references": "known.id"}}
TABLES = {
    "merged": {"write": "merge", "key": ["case", "id"]},
    "latest": {"write": "merge", "key": ["case", "id"], "latest_by": "at"},
    "appended": {"write": "append", "key": ["case", "id"]},
    "changes": {
        "write": "append",
        "key": ["case", "id", "at"],
        "only_changes": {"entity": ["case", "id"], "order_by": "at"},
    },
}
CASES, PULLS = 400, 6


def loaded(root, dataset, database, pulls, run_after):
    project = Project(root, database)
    project.dataset = dataset
    project.configure()
    project.define(
        {"type": "file", "path": "in/*.json"},
        {"checks": {"quarantine_limit": "off"}},
        **{name: table | {"columns": COLUMNS} for name, table in TABLES.items()},
        known={"model": "known.sql", "columns": {"id": "integer"}},
    )
    project.write(f"datasets/{dataset}/known.sql", "SELECT 0 AS id UNION ALL SELECT 1")
    for number, records in enumerate(pulls):
        project.write(f"in/{number}.json", json.dumps(records))
        if number in run_after:
            project.run()
    return project


@pytest.mark.parametrize("seed", [1, 2])
def test_a_backlog_equals_loading_one_by_one(tmp_path, database, seed):
    """Each case is a key of its own, so one run tries hundreds of sequences."""
    random = Random(seed)
    pulls = [
        [
            {
                "case": case,
                "id": 1,
                "at": random.choice([pull, pull, pull, 1, 2, 3, None]),
                "v": random.choice([0, 0, 0, 1, 1, 7, "junk"]),
            }
            for case in range(CASES)
            for _ in range(random.choice([0, 1, 1, 1, 1, 2]))
        ]
        for pull in range(PULLS)
    ]
    singly = loaded(tmp_path / "a", "singly", database, pulls, range(PULLS))
    together = loaded(tmp_path / "b", "together", database, pulls, (0, PULLS - 1))
    for table in TABLES:
        assert together.rows(table) == singly.rows(table), table
    # With only_changes, which of several equal bad rows stands for them all is left open.
    quarantine = (
        {(table, record) for table, _, _, record in project.contents()["quarantine"] if table != "changes"}
        for project in (together, singly)
    )
    assert next(quarantine) == next(quarantine)
