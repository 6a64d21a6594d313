"""What Lockgate should do with a drop folder, in plain Python: it loads each file once, oldest first, one by one."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

JUNK = "junk"


class Row(NamedTuple):
    serial: int
    person: int
    amount: str


class Drop(NamedTuple):
    day: int
    name: str
    rows: tuple[Row, ...]
    # It ends in the middle of its last amount.
    cut: bool = False

    @property
    def text(self):
        whole = "".join(f"{row.serial},{row.person},{row.amount}\n" for row in self.rows)
        return "serial,person,amount\n" + (whole[: -len("0.25\n")] if self.cut else whole)

    @property
    def good(self):
        return [row for row in self.rows[: len(self.rows) - self.cut] if row.amount != JUNK]


@dataclass(frozen=True)
class Published:
    # Merged by person, appended by serial, and without a key by the file that brought them.
    balances: dict = field(default_factory=dict)
    payments: dict = field(default_factory=dict)
    lines: dict = field(default_factory=dict)
    loaded: tuple[Drop, ...] = ()

    def load(self, drop):
        # A file's rows are known by its first, so a copy adds none and a completed file replaces its beginning.
        return Published(
            self.balances | {row.person: row for row in drop.good},
            {row.serial: row for row in drop.good} | self.payments,
            self.lines | {drop.rows[0].serial: drop.good},
            (*self.loaded, drop),
        )

    def without(self, person):
        return replace(self, balances={key: row for key, row in self.balances.items() if key != person})

    def is_set_back_by(self, drops):
        """Whether a file that is older than a loaded one would have the last word on a published balance."""
        newest = max((drop.day for drop in self.loaded), default=0)
        last_word = {row.person: (drop, row) for drop in drops for row in drop.good}
        return any(drop.day < newest and self.balances.get(key, row) != row for key, (drop, row) in last_word.items())
