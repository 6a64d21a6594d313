"""Whether a file that ends without a line end was cut inside its last value, as the values above that one tell."""

import re
from collections.abc import Collection, Sequence

from pipeline.sources.files.cells import is_words, shape

ROWS_COMPARED = 1000
_MANY = 20


def looks_cut_off(last: str, above: Sequence[str], null_markers: Collection[str]) -> bool:
    """It does if it is only the beginning of what its column always has."""
    last, cells = last.strip(), [cell.strip() for cell in above]
    if last in cells or last in null_markers:
        return False
    if not last:
        return len(cells) >= 3
    values = [cell for cell in cells if cell and cell not in null_markers]
    if is_words(last) and _begins_a_label(last, values):
        return True
    if not re.search(r"[\d@]", "".join(values)):
        return False
    last, values = last.lstrip("+-"), [value.lstrip("+-") for value in values]
    return _lacks_a_part(last, values) or _lacks_digits(last, values)


def _begins_a_label(last: str, values: list[str]) -> bool:
    """As `act` does, among a few labels that recur."""
    return len(set(values)) < len(values) * 0.75 and any(value.startswith(last) for value in values)


def _lacks_a_part(last: str, values: list[str]) -> bool:
    """As `12` does below `7.25`, and `2025-03` below `2025-03-04`."""
    own, shapes = shape(last), set(map(shape, values))
    if own not in shapes and not last[-1:].isalnum():
        return any(other.startswith(own) for other in shapes)  # It stops at a mark, as `12.` does.
    # A few values are enough only if they are plainly written to a pattern, as 3.25 and 4.70 are and 4.7 is not.
    is_enough = len(values) >= _MANY or all(re.search(r"\W\d\d+$|@", value) for value in values)
    return is_enough and all(other != own and other.startswith(own) for other in shapes)


def _lacks_digits(last: str, values: list[str]) -> bool:
    """As `12.5` does where all have two decimals, and `12` where all have four digits."""
    if not last[-1:].isdigit():
        return False
    own, lengths = _last_digits(last), set(map(_last_digits, values))
    if last.isdigit() and all(map(str.isdigit, values)):
        # Whole numbers differ in length by nature, so it takes more of them to make a rule.
        missing = min(lengths) - own
        if missing > 1:
            return len(values) >= 2
        return missing == 1 and len(lengths) == 1 and len(values) >= (5 if own > 2 else _MANY)
    same_end = all(shape(value).endswith(shape(last)[-2:]) for value in values)
    return same_end and own < min(lengths) and (len(lengths) == 1 or min(lengths) - own > 1)


def _last_digits(value: str) -> int:
    return len(value) - len(value.rstrip("0123456789"))
