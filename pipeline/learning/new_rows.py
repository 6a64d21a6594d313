"""Finds what is unusual in one column of the new rows: a trait that too many of its values have, or a new level."""

from math import log10, sqrt

from pipeline.learning.column_values import percentile, times_as_large
from pipeline.learning.excuses import has_faded, is_excused, lost_label
from pipeline.learning.habits import FEWEST_ROWS, surprise, usual
from pipeline.learning.levels import shift
from pipeline.learning.new_column import NewColumn
from pipeline.learning.observations import Anomaly
from pipeline.learning.traits import EMPTY, LARGE, ROUNDNESS, STUCK
from pipeline.profiles import label_of
from pipeline.wording import percent, shown, spelt_out

# These are told last. A number that has grown a hundredfold also ends in 00, but a steward needs to hear of its size.
_VAGUE = (*ROUNDNESS, "unspaced", "outline", "unknown")
# The rows of one moment may all have these for one natural reason.
_COINCIDENCES = {
    *ROUNDNESS,
    *("zero", "small", "smaller", "negative", "positive"),
    *("heaped", "unknown", "cut", "short", "long", "unspaced"),
}


def unusual_in(column: NewColumn, limit: float, *, is_alike: bool, is_ordinary: bool) -> Anomaly | None:
    """`is_alike`: earlier pulls were of this one's kind. `is_ordinary`: it is no backfill or step of catching up."""
    if found := _emptied(column, limit, is_alike=is_alike):
        return found
    if column.values.filled < FEWEST_ROWS or not column.norm.traits.pulls:
        return None
    for name in sorted(column.traits, key=lambda name: name in _VAGUE):
        share, filled = column.shares[name], column.values.filled
        if share * filled < _fewest_rows(column, name):
            continue
        if is_excused(column, name, is_alike=is_alike, is_ordinary=is_ordinary):
            continue
        if surprise(column.norm.traits, _compared_with(name), share, filled, column.traits[name].drift) > limit:
            return _told(column, name)
    if is_ordinary and column.is_settled:
        return shift(column) or _constant(column, limit)
    return None


def _compared_with(trait: str) -> str:
    """Some texts were always the longest of their pull. Only if far more are do they seem to be cut off."""
    return "longest" if trait == "cut" else trait


def _fewest_rows(column: NewColumn, trait: str) -> int:
    # What starts from zero soon is many times as large.
    is_rising = trait in LARGE and not column.is_settled and usual(column.norm.traits, "zero")
    return column.fewest_alike if trait in _COINCIDENCES or is_rising else FEWEST_ROWS


def _emptied(column: NewColumn, limit: float, *, is_alike: bool) -> Anomaly | None:
    values, presence, rows = column.values, column.norm.presence, column.rows
    usually = usual(presence, "empty")
    # The newest rows of a table may well be emptier than the whole: orders that are not shipped yet, say.
    if values.empty < column.fewest_alike or not presence.pulls or (usually and not is_alike):
        return None
    if surprise(presence, "empty", values.empty / rows, rows, EMPTY.drift) <= limit:
        return None
    places = tuple(place for place, cell in enumerate(values.cells) if cell is None)
    statement = f"{EMPTY.statement} in {percent(values.empty / rows)} of the new rows{_where(usually)}"
    return Anomaly("null_rate", "empty", values.empty, rows, statement, EMPTY.guess, column.field.name, places=places)


def _where(usually: float) -> str:
    return f", where {percent(usually) if usually else 'none'} is usual"


def _told(column: NewColumn, name: str) -> Anomaly:
    values, norm, trait = column.values, column.norm, column.traits[name]
    places = values.places(trait.holds)
    example = values.cells[places[0]]
    statement, guess, instance = trait.statement, trait.guess, f", such as {spelt_out(example)}"
    usually = usual(norm.labels, label_of(example)) if name == "heaped" else usual(norm.traits, _compared_with(name))
    past = _where(usually)
    if name in ("heaped", "unknown") and column.has_labels and example not in norm.labels.shares:
        name, trait = "unknown", column.traits["unknown"]
        places, statement, guess = values.places(trait.holds), trait.statement, trait.guess
        if lost := lost_label(column):
            guess = "Was a label renamed or translated?"
            instance += f", while {shown(lost)} is gone"
    elif name in ("larger", "smaller"):
        statement, past = times_as_large(_factor(values.magnitudes, *norm.ranges["middle"]), "is usual", 1), ""
        name = f"{name} {column.field.name}"  # Each column has a factor of its own, and so a finding of its own.
    statement += f" in {percent(len(places) / column.rows)} of the new rows{past}"
    return Anomaly(
        "unusual_values", name, len(places), column.rows, statement, guess, column.field.name, instance, places=places
    )


def _factor(sizes: list[float], least: float, most: float) -> float:
    """How many times the usual median the sizes' median is: a power of ten, unless earlier medians rule that out."""
    median, chance = percentile(sizes, 0.5), 1.1 + 2 / sqrt(len(sizes))
    factor = median / sqrt(least * most)
    power = 10.0 ** round(log10(factor))
    return power if most > 2 * least or least / chance < median / power < most * chance else factor


def _constant(column: NewColumn, limit: float) -> Anomaly | None:
    field, values = column.field, column.values
    if len(values.counts) > 1 or field.kind == "time" or field.is_identifier:
        return None
    if values.filled < column.fewest_alike or has_faded(column) or not column.is_varied:
        return None
    if surprise(column.norm.traits, "commonest", 1, values.filled, 0.08) <= limit:
        return None
    statement, instance = "has the same value in every new row", f": {spelt_out(next(iter(values.counts)))}"
    return Anomaly("unusual_values", "constant", values.filled, column.rows, statement, STUCK, field.name, instance)
