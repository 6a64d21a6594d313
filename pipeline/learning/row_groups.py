"""Whether the new rows have the groups that earlier pulls had, in the same proportions: each label, and each hour."""

from pipeline.learning.excuses import is_excused
from pipeline.learning.habits import SETTLED, has_kept_still, highest, lowest, surprise, usual
from pipeline.learning.new_column import NewColumn
from pipeline.learning.observations import Anomaly
from pipeline.learning.traits import HOURS
from pipeline.profiles import label_of
from pipeline.wording import percent, shown

_FEW_LABELS = 12


def unusual_groups(column: NewColumn, limit: float) -> Anomaly | None:
    return _missing_group(column, limit) or _new_mix(column, limit) or _missing_hours(column, limit)


def _missing_group(column: NewColumn, limit: float) -> Anomaly | None:
    values, labels, rows = column.values, column.norm.labels, column.rows
    if column.field.kind != "text" or labels.pulls < SETTLED or len(values.counts) < 2:
        return None
    if not (absent := [label for label in labels.shares if label not in values.counts]):
        return None
    label = max(absent, key=lambda label: lowest(labels, label))
    # A small group may come and go, unless it has been there for long, and always of one size.
    is_fixture = labels.pulls >= 2 * SETTLED and lowest(labels, label) > 0.6 * highest(labels, label)
    is_large = lowest(labels, label) > max(0.15, 20 / values.filled)
    if not is_large and -surprise(labels, label, 0, values.filled, 0.02 if is_fixture else 0.05) <= limit:
        return None
    share = usual(labels, label)
    statement = f"lacks a value that every earlier pull had, usually in {percent(share)} of the new rows"
    guess, instance = "Is part of the source missing, or filtered out?", f": {shown(label)}"
    return Anomaly("missing_group", "group", round(share * rows), rows, statement, guess, column.field.name, instance)


def _new_mix(column: NewColumn, limit: float) -> Anomaly | None:
    """For a column of a few values, such as true and false, whose shares have kept still."""
    field, values, labels = column.field, column.values, column.norm.labels
    if labels.pulls < SETTLED or values.filled < 50 or field.is_identifier:
        return None
    steady = [label for label in labels.shares if lowest(labels, label) > 0.02 and has_kept_still(labels, label)]
    if not 2 <= len(steady) <= _FEW_LABELS or sum(usual(labels, label) for label in steady) < 0.9:
        return None
    shares = {label_of(value): count / values.filled for value, count in values.counts.items()}

    def surprise_of(label: str) -> float:
        return abs(surprise(labels, label, shares.get(label, 0), values.filled, 0.055, spells=0))

    label = max(steady, key=surprise_of)
    if surprise_of(label) <= limit:
        return None
    share, usually = shares.get(label, 0), usual(labels, label)
    statement = f"has one of its values in {percent(share)} of the new rows, where {percent(usually)} is usual"
    instance = f": {shown(label) if field.kind == 'text' else label}"
    guess, moved = "Is it a default, or has the meaning of its values changed?", abs(share - usually) * column.rows
    return Anomaly("unusual_values", "mix", round(moved), column.rows, statement, guess, field.name, instance)


def _missing_hours(column: NewColumn, limit: float) -> Anomaly | None:
    traits, rows = column.norm.traits, column.rows
    for name, hours in HOURS.items():
        if column.shares.get(name) != 0 or not has_kept_still(traits, name):
            continue
        if is_excused(column, name, is_alike=True, is_ordinary=True):
            continue
        if -surprise(traits, name, 0, column.values.filled, 0.05, spells=0) > limit:
            share, when = usual(traits, name), hours.statement.removeprefix("is ")
            statement = f"is never {when} in the new rows, where {percent(share)} is usual"
            guess = "Was the export made early, or has its time zone changed?"
            return Anomaly("unusual_values", name, round(share * rows), rows, statement, guess, column.field.name)
    return None
