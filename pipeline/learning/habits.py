"""The one test behind most measures: is a share far beyond any that published pulls have shown?

Shares are compared as angles (the arcsine of the root), on which chance has the same reach for rare and common traits.
"""

from collections.abc import Mapping
from math import asin, log, sin, sqrt

from pipeline.profiles import Habit

# Fewer rows than this show nothing.
FEWEST_ROWS = 5
# From so many pulls on, the past says how much a column moves by itself.
SETTLED = 4
# The share of healthy pulls that chance alone may stop, whatever the number of columns.
_FALSE_ALARMS = 0.005
_TESTS_PER_COLUMN = 10
# A mean follows about this many of the latest rows.
_ROWS_REMEMBERED = 20_000
_NEVER = (0.0, 0.0, 0.0)


def limit_for(columns: int) -> float:
    """The surprise at which a pull is stopped. The more there is to test, the more it takes."""
    return sqrt(2 * log(max(columns, 1) * _TESTS_PER_COLUMN / _FALSE_ALARMS))


def _angle(share: float) -> float:
    return asin(sqrt(min(max(share, 0), 1)))


def usual(habit: Habit, trait: str) -> float:
    return habit.shares.get(trait, _NEVER)[0]


def lowest(habit: Habit, trait: str) -> float:
    mean, low, _ = habit.shares.get(trait, _NEVER)
    return min(mean, low)


def highest(habit: Habit, trait: str) -> float:
    mean, _, high = habit.shares.get(trait, _NEVER)
    return max(mean, high)


def has_kept_still(habit: Habit, trait: str) -> bool:
    return _angle(highest(habit, trait)) - _angle(lowest(habit, trait)) < 0.12


def surprise(habit: Habit, trait: str, share: float, rows: int, drift: float, spells: float = 0.15) -> float:
    """How far the share is above its highest, or below its lowest (negative), in units of what is to be expected.

    That is chance, plus part of the range so far, plus `drift`. The last two weigh more while history is short.
    """
    low, high, now = _angle(lowest(habit, trait)), _angle(highest(habit, trait)), _angle(share)
    if low <= now <= high:
        return 0
    youth = 1 + 2 / max(habit.pulls, 1)
    chance = 1 / (4 * rows) + 1 / (4 * (habit.rows or rows))
    # What is neither rare nor the rule, such as a dry day, comes in spells.
    drift += spells * min(usual(habit, trait), 1 - usual(habit, trait))
    return (now - (high if now > high else low)) / sqrt(chance + youth**2 * (drift**2 + (0.12 * (high - low)) ** 2))


def taught(habit: Habit, shares: Mapping[str, float], rows: int, most: int | None = None) -> Habit:
    """The habit after one more pull, which has these shares. It keeps no more traits than `most`."""
    if not rows:
        return habit
    weight, chance = rows / (habit.rows + rows), 1 / sqrt(4 * rows)
    # A trait that is new was absent from the earlier pulls. The very first pull sets both extremes.
    unseen = _NEVER if habit.pulls else (0, 1, 0)
    found = {}
    for trait in dict.fromkeys([*habit.shares, *filter(shares.get, shares)]):
        share = shares.get(trait, 0)
        mean, low, high = habit.shares.get(trait, unseen)
        if share < low:
            low = min(low, round(sin(min(_angle(share) + chance, _angle(1))) ** 2, 4))
        if share > high:
            high = max(high, round(sin(max(_angle(share) - chance, 0)) ** 2, 4))
        if mean := round(mean + weight * (share - mean), 6):
            found[trait] = (mean, low, high)
    if most and len(found) > most:
        # Half of them stay for their mean, and the others for their share of this pull.
        by_mean = sorted(found, key=lambda trait: -found[trait][0])
        rest = sorted(by_mean[most // 2 :], key=lambda trait: -shares.get(trait, 0))
        found = {trait: found[trait] for trait in (*by_mean[: most // 2], *rest)[:most]}
    return Habit.model_construct(pulls=habit.pulls + 1, rows=min(habit.rows + rows, _ROWS_REMEMBERED), shares=found)
