"""A dataset to which everything happens, each time to a large share of its rows."""

from datetime import UTC, datetime, timedelta

_START = datetime(2025, 1, 1, tzinfo=UTC)
_TEAM = {"type": "integer", "references": "teams.id"}
_MEMBER = {"id": "integer", "team": _TEAM, "name": {"type": "text", "sensitive": True}, "seen": "timestamp"}
UNLIMITED = {"checks": {"deletion_limit": "off", "quarantine_limit": "off", "column_added": "off"}}


def _define(project, points="integer"):
    project.define(
        settings=UNLIMITED,
        teams={"columns": {"id": "integer"}},
        members={"columns": _MEMBER | {"points": points}, "surrogate": "number"},
        latest={"from": "db.members", "write": "merge", "latest_by": "seen", "columns": _MEMBER | {"points": "text"}},
        visits={"from": "db.members", "key": [], "columns": {"team": "integer", "points": "integer"}},
        moves={
            "from": "db.members",
            "write": "append",
            "key": ["team", "seen"],
            "only_changes": {"entity": "team", "order_by": "seen"},
            "columns": {"team": _TEAM, "seen": "timestamp", "points": "integer"},
        },
        sizes={"model": "sizes.sql", "key": ["team"], "per": "team", "columns": {"team": "integer", "n": "integer"}},
        copied={"model": "copied.sql", "columns": {"id": "integer", "team": "integer"}},
    )
    read = "FROM {{ ref('members') }} AS m"
    project.write("datasets/shop/sizes.sql", f"SELECT team, count(*) AS n {read} GROUP BY team")
    project.write("datasets/shop/copied.sql", f"SELECT id, team {read} UNION ALL SELECT id, team {read}")


def members(numbers, points=lambda n: n % 7):
    return [(n, n // 4, f"name {n}", (_START + timedelta(seconds=n)).isoformat(), points(n)) for n in numbers]


def busy_life(project, rows):
    """Does each step, and then yields its name."""
    everyone, teams = range(rows), [(n,) for n in range(rows // 4)]

    def load(records, teams=teams):
        project.fill("teams", "id", teams)
        project.fill("members", "id, team, name, seen, points", records)
        record = project.run(None)
        assert record.outcome in ("promoted", "held"), record.findings
        if record.outcome == "held":
            project.cli("diff", "shop")
            project.cli("approve", "shop")
        return project.value("SELECT count(*) FROM members")

    _define(project)
    assert load(members(everyone)) == rows
    yield "first load"
    assert load(members(everyone, lambda n: n % 5)) == rows
    yield "updates"
    assert load(members(everyone), teams[::2]) == rows
    yield "parents that must stay"
    assert load(members(everyone[: rows // 2])) == rows // 2
    yield "deletions"
    assert load(members(everyone, lambda n: "many" if n % 2 else 1)) == rows * 3 // 4
    yield "bad rows"
    assert load(members(everyone) * 2 + members(everyone[::2], lambda n: 9)) == rows
    yield "duplicates"
    assert load(members(range(2 * rows))) == rows
    yield "unknown parents"
    assert load(members(range(2 * rows)), [(n,) for n in range(rows // 2)]) == 2 * rows
    yield "parents that arrive"
    project.cli("diff", "shop", "--from", 1)
    yield "diff"
    project.cli("rollback", "shop", "--to", 1, "--remove-appended")
    yield "rollback"
    _define(project, points="text")
    assert load(members(everyone)) == rows
    yield "another type"
    assert load(members(everyone[1:])) == rows - 1
    project.cli("forget", "shop", "members", 0, "--rebuild")
    yield "forget"
