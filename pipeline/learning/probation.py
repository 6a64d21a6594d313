"""What becomes of an approved surprise: it lasts, it recurs, or it was the only one of its kind."""

from collections.abc import Callable
from datetime import datetime, timedelta

from pipeline.profiles import ColumnNorm, Probation

# Longer than a weekend.
_PULLS_TO_LAST, _TIME_TO_LAST = 6, timedelta(days=6)
# Longer than a month of daily pulls, and than a year of monthly ones.
_PULLS_TO_WEAR_OFF, _TIME_TO_WEAR_OFF = 13, timedelta(days=35)

Lesson = Callable[[ColumnNorm], ColumnNorm]


def begun(past: ColumnNorm, earlier: Probation | None, learn: Lesson, now: datetime) -> Probation:
    """`past` is the norm before the surprise. One that comes during a probation starts that again."""
    without = earlier.without if earlier else past.model_copy(update={"probations": {}})
    return Probation(began=now, without=without, since=learn(ColumnNorm(type=past.type)))


def continued(probation: Probation, learn: Lesson, now: datetime, *, is_repeat: bool) -> Probation | ColumnNorm | None:
    """After one more pull. At its end, the norm that holds from now on, or None if old and new are both normal."""
    age = now - probation.began
    if not is_repeat:
        without, quiet = learn(probation.without), probation.quiet + 1
        if quiet >= _PULLS_TO_WEAR_OFF and age >= _TIME_TO_WEAR_OFF:
            return without
        return Probation(began=probation.began, without=without, quiet=quiet)
    if not probation.since:
        return None
    since, repeats = learn(probation.since), probation.repeats + 1
    if repeats >= _PULLS_TO_LAST and age >= _TIME_TO_LAST:
        return since
    return probation.model_copy(update={"since": since, "repeats": repeats})
