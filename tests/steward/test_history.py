"""Reading and bounding the past."""

import json
import re
from datetime import datetime

from pipeline.store import production, retention
from tests.conftest import PEOPLE
from tests.support.harness import CHECKOUT


def exported(project, table, version):
    project.cli("export", "shop", table, "--as-of", version, "-o", project.root / "out.jsonl")
    return [tuple(json.loads(line).values()) for line in project.read("out.jsonl").splitlines()]


def test_the_documented_query_and_export_read_any_version(project):
    project.define(orders={"columns": {"id": "integer", "total": "integer"}})
    versions = [[(1, 10), (2, 20)], [(1, 11), (3, 30)], [(1, 10), (2, 21)]]
    for rows in versions:
        project.fill("orders", "id, total", rows)
        project.run()
    (pattern,) = re.findall(r"```sql\n(.*?)```", (CHECKOUT / "docs/analysts.md").read_text(), re.DOTALL)
    for number, rows in enumerate(versions, 1):
        assert sorted(project.query(pattern.replace("1", str(number)))) == exported(project, "orders", number) == rows


def test_as_of_takes_a_time_or_the_end_of_a_day(project):
    project.define(people=PEOPLE)
    for name, now in [("A", "2025-03-01T06:00Z"), ("B", "2025-03-01T23:59:59Z"), ("C", "2025-03-02T00:00Z")]:
        project.fill("people", "id, name", [(1, name)])
        project.run(now=now)
    times = {"2025-03-01 06:00": "A", "2025-03-02T00:59:58+01:00": "A", "2025-03-01": "B", "2025-03-02T00:00Z": "C"}
    assert {when: exported(project, "people", when)[0][1] for when in times} == times
    for when, refusal in [("2025-02-28", "first is from 2025-03-01 06:00:00 UTC"), ("1/3/25", "no version, date or")]:
        assert refusal in project.cli("export", "shop", "people", "--as-of", when, "-o", "x.csv", code=2).output


def test_retain_counts_versions_per_table_and_spares_published_rows_and_open_entries(project):
    project.define(settings={"retain": {"versions": 3}}, slow=PEOPLE, fast=PEOPLE)
    for turn in range(1, 15):
        project.fill("slow", "id, name", [(1, "old" if turn == 1 else "new"), (2, None)])
        project.fill("fast", "id, name", [(1, f"turn {turn}"), (2, "steady"), (100 + turn, None)])
        project.run()
    assert exported(project, "fast", 12) == [(1, "turn 12"), (2, "steady")]
    assert exported(project, "slow", 1) == [(1, "old")]
    assert "The oldest is 12" in project.cli("export", "shop", "fast", "--as-of", 11, "-o", "x.csv", code=2).output
    assert "no longer retained" in project.cli("rollback", "shop", "--to", 11, code=2).output
    assert [
        project.value(f"SELECT count(*) FROM {t}") for t in ("_history_fast", "_history__quarantine", "_quarantine")
    ] == [2, 2, 2]
    assert len(project.json("log", "-n", 99)) == 10 and project.changelog.count("## shop") == 14
    project.cli("rollback", "shop", "--to", 12)


def test_by_default_a_version_stays_for_90_days_after_it_was_replaced(project, monkeypatch):
    def run_on(day, name):
        for module in (retention, production):
            monkeypatch.setattr(module, "utc_now", lambda: datetime.fromisoformat(f"{day}T00:00Z"))
        project.fill("people", "id, name", [(1, name)])
        project.run()

    project.define(people=PEOPLE)
    for name, day in (("a", "2020-01-01"), ("b", "2024-01-01"), ("c", "2024-03-30")):
        run_on(day, name)
    assert exported(project, "people", 1) == [(1, "a")]
    run_on("2024-04-01", "d")
    assert project.query("SELECT name FROM _history_people ORDER BY 1") == [("b",), ("c",)]


def everything_stored(project):
    if project.database == "sqlite":
        files = [
            path for folder in ("prod", "staging") for path in (project.root / folder).rglob("*") if path.is_file()
        ]
        return b"".join(path.read_bytes() for path in files).decode("latin-1")
    tables = project.query("SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'shop%'")
    return str([project.query(f'SELECT t::text FROM {schema}."{name}" t') for schema, name in tables])
