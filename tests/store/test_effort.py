"""No statement's work grows faster than the rows, and what has been loaded is not read again without need."""

import pytest

from tests.support.busy_life import UNLIMITED, busy_life, members
from tests.support.effort import counting_rows

# A statement that goes through a table for each row of another handles hundreds for each, even at these sizes.
MOST_PER_ROW = 60
LINKS = 1000
# What autovacuum leaves when it runs during the promotion that fills the table.
SEEMS_EMPTY = (
    "UPDATE pg_class SET reltuples = 0, relpages = greatest(1, pg_relation_size(oid) / 8192)"
    " WHERE relname = '_quarantine'"
)


@pytest.fixture
def handled(project, request):
    with counting_rows(project, project.database != "sqlite" and request.getfixturevalue("server")) as counter:
        yield counter


def assert_linear(handled, rows):
    ((statement, most),) = handled.most_common(1)
    assert rows <= most < MOST_PER_ROW * rows, statement
    handled.clear()


def test_no_statement_goes_through_a_table_for_each_row(project, handled, request):
    for _ in busy_life(project, 1000):
        assert_linear(handled, 1000)
        if project.database != "sqlite":
            request.getfixturevalue("server").admin(SEEMS_EMPTY, database=project.database.rpartition("/")[2])


def test_a_first_load_looks_for_repeated_rows_in_one_pass(project, handled):
    project.define(t={"columns": {"id": "integer", "team": "integer", "name": "text", "seen": "text", "n": "integer"}})
    project.fill("t", "id, team, name, seen, n", members(range(8000)))
    project.run()
    assert any("AS alike" in statement for statement in handled)
    assert_linear(handled, 8000)


def test_a_chain_of_references_is_set_aside_released_and_kept_as_a_whole(project, handled):
    def load(write, rows):
        columns = {"id": "integer", "previous": {"type": "integer", "references": "t.id"}}
        project.define({"type": "file", "path": "t.csv"}, UNLIMITED, t={"write": write, "columns": columns})
        project.write("t.csv", "id,previous\n" + "".join(f"{n},{n - 1 if n else ''}\n" for n in rows))
        if project.run(None).outcome == "held":
            project.cli("approve", "shop")
        assert_linear(handled, LINKS)
        return project.value("SELECT count(*) FROM t"), project.value("SELECT count(*) FROM _quarantine")

    assert load("merge", set(range(LINKS)) - {5}) == (5, LINKS - 6)
    assert load("merge", [5]) == (LINKS, 0)
    assert load("mirror", [LINKS - 3]) == (LINKS - 2, 0)


def test_a_model_with_per_reads_only_the_history_of_the_rows_that_change(project, handled):
    project.write("datasets/shop/last.sql", "SELECT id, max(valid_from) AS since FROM {{ history('t') }} GROUP BY id")
    model = {"model": "last.sql", "per": "id", "columns": {"id": "integer", "since": "timestamp"}}
    project.define(settings={"checks": {"learned": "off"}}, t={"columns": {"id": "integer", "n": "integer"}}, m=model)
    efforts = []
    for day, changed in enumerate((0, 2000, 1999), 1):
        handled.clear()
        project.fill("t", "id, n", [(n, int(n < changed)) for n in range(2000)])
        project.run(now=f"2025-03-0{day}T00:00Z")
        efforts.append(sum(rows for statement, rows in handled.items() if "valid_from" in statement))
    assert efforts[2] < 500 < efforts[1]


def test_a_model_with_per_totals_only_the_groups_that_change(project, handled):
    project.write("datasets/shop/sums.sql", "SELECT day, sum(n) AS total FROM {{ ref('t') }} GROUP BY day")
    model = {"model": "sums.sql", "key": ["day"], "per": "day", "columns": {"day": "integer", "total": "integer"}}
    columns = dict.fromkeys(("id", "day", "n"), "integer")
    project.define(settings={"checks": {"learned": "off"}}, t={"columns": columns}, m=model)
    efforts = []
    for changed in (0, 4000, 3999):
        handled.clear()
        project.fill("t", "id, day, n", [(n, n // 4, int(n < changed)) for n in range(4000)])
        project.run()
        efforts.append(sum(rows for statement, rows in handled.items() if "sum(n) AS total" in statement))
    assert efforts[2] < 500 < efforts[1] and project.rows("m")[-2:] == [(998, 4), (999, 3)]


def test_a_model_with_per_joins_and_searches_its_narrowed_inputs_in_linear_time(project, handled):
    project.write(
        "datasets/shop/pairs.sql",
        "SELECT a.id, b.n + (SELECT max(c.n) FROM {{ ref('b') }} AS c WHERE c.id = a.id) AS n"
        " FROM {{ ref('a') }} JOIN {{ ref('b') }} ON b.id = a.id",
    )
    table = {"columns": {"id": "integer", "n": "integer"}}
    model = {"model": "pairs.sql", "per": "id"} | table
    project.define(settings={"checks": {"learned": "off"}}, a=table, b=table, m=model)
    for rows, changed in ((1000, 0), (2000, 500), (2000, 2000)):
        for name in "ab":
            project.fill(name, "id, n", [(n, int(n < changed)) for n in range(rows)])
        project.run()
        assert_linear(handled, rows)
    assert project.value("SELECT sum(n) FROM m") == 4000
