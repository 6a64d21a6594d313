"""What Lockgate should do with two mirrored tables, in plain Python and with no thought for speed."""

from collections import defaultdict
from dataclasses import dataclass, field

DELETION_TOLERANCE = 2


@dataclass(frozen=True)
class Published:
    teams: dict = field(default_factory=dict)
    members: dict = field(default_factory=dict)
    # The table and the source record.
    quarantine: frozenset = frozenset()


def _sort_out(records, is_good):
    """The good rows by key, and the distinct bad records."""
    by_key = defaultdict(set)
    for record in records:
        by_key[record[0]].add(record)
    good = {key: rows.copy().pop() for key, rows in by_key.items() if key is not None and len(rows) == 1}
    good = {key: record for key, record in good.items() if is_good(record)}
    return good, set(records) - set(good.values())


def next_version(before, teams, members):
    """What a complete pull of these records would publish, and whether a steward must approve it."""
    good_teams, bad_teams = _sort_out(teams, lambda team: team[1] is not None)
    known = before.teams.keys() | good_teams.keys() | {None}
    good_members, bad_members = _sort_out(members, lambda member: member[1] in known and member[2] != "junk")

    gone_members = before.members.keys() - {member[0] for member in members}
    gone_teams = before.teams.keys() - {team[0] for team in teams}
    held = max(len(gone_members), len(gone_teams)) > DELETION_TOLERANCE
    held |= bool(before.teams and not teams) or bool(before.members and not members)

    after_members = {key: row for key, row in (before.members | good_members).items() if key not in gone_members}
    gone_teams -= {member[1] for member in after_members.values()}
    after_teams = {key: row for key, row in (before.teams | good_teams).items() if key not in gone_teams}
    quarantine = {("teams", record) for record in bad_teams} | {("members", record) for record in bad_members}
    return Published(after_teams, after_members, frozenset(quarantine)), held
