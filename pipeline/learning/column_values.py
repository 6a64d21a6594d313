"""The values of one column in a sample: counted, put in order, and reduced to their outlines."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from pipeline.learning.observations import Field
from pipeline.learning.traits import TRAITS, SizeWithin
from pipeline.wording import spelt_out

# A longer text is not stored or shown as a label.
LONGEST_LABEL = 80
_CLASSES = str.maketrans("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "9" * 10 + "a" * 52)
_WORDS = re.compile(r"[^\W\d_](?:[^\W\d_]| )*")
# The 3rd of a month is written like the 13th.
_ONE_DIGIT = re.compile(r"(?<!9)9(?!9)")
_LONGEST_OUTLINE = 24
_EPOCH = datetime.fromisoformat("1970-01-01")


def _outline(text: str) -> str:
    """Its digits as 9, its words as a, and all else as it is: "AB-1042" gives "a-9999"."""
    return _condensed(text[:60].translate(_CLASSES))


@lru_cache(maxsize=4096)
def _condensed(classes: str) -> str:
    return _ONE_DIGIT.sub("99", _WORDS.sub("a", classes))[:_LONGEST_OUTLINE]


def with_a_digit_less(outline: str) -> str:
    """A serial number outgrows its digits."""
    return "".join(outline.rsplit("9", 1))


def _in_days(time: str) -> float:
    return (datetime.fromisoformat(time) - _EPOCH).total_seconds() / 86400


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)]


def rounded(number: float, digits: int = 3) -> float:
    return float(f"{number:.{digits}g}")


class Values:
    """A column of a sample. Each different value is looked at once."""

    def __init__(self, field: Field, cells: Sequence[Any]) -> None:
        self.field, self.cells, self.counts = field, cells, Counter(cells)
        self.empty = self.counts.pop(None, 0)
        if field.kind == "number":
            # Without these, sums and ratios stay finite.
            for extreme in [value for value in self.counts if value and not 1e-100 < abs(value) < 1e100]:
                del self.counts[extreme]
        self.filled = self.counts.total()

    def count(self, holds: Callable[[Any], object]) -> int:
        if isinstance(holds, SizeWithin):
            return max(0, bisect_left(self.magnitudes, holds.high) - bisect_right(self.magnitudes, holds.low))
        return sum(map(self.counts.__getitem__, filter(holds, self.counts)))

    @cached_property
    def commonest(self) -> list[tuple[Any, int]]:
        return self.counts.most_common()

    @cached_property
    def traits(self) -> dict[str, int]:
        """How many values have each trait."""
        return {name: self.count(trait.holds) for name, trait in TRAITS[self.field.kind].items()}

    @cached_property
    def outline_of(self) -> dict[str, str]:
        return {text: _outline(text) for text in self.counts} if self.field.kind == "text" else {}

    @cached_property
    def outlines(self) -> Counter[str]:
        return Counter(map(self.outline_of.__getitem__, self.counts.elements()) if self.outline_of else ())

    @cached_property
    def place_of(self) -> dict[Any, float]:
        """Each value on a line: a number itself, a time in days, and a text by its length."""
        scale: Any = {"number": float, "time": _in_days, "text": len}.get(self.field.kind)
        return dict(zip(self.counts, map(scale, self.counts), strict=True)) if scale else {}

    @cached_property
    def ordered(self) -> list[float]:
        return sorted(map(self.place_of.__getitem__, self.counts.elements())) if self.place_of else []

    @property
    def bulk(self) -> tuple[float, float]:
        """The least and the greatest, but for a few strays."""
        return percentile(self.ordered, 0.02), percentile(self.ordered, 0.98)

    @cached_property
    def magnitudes(self) -> list[float]:
        """The sizes of those that are not zero, whatever their sign, in order."""
        return sorted(map(abs, filter(None, self.ordered)))

    def places(self, holds: Callable[[Any], object]) -> tuple[int, ...]:
        """Where in the sample the values with a trait stand."""
        return tuple(place for place, cell in enumerate(self.cells) if cell in self.counts and holds(cell))


def times_as_large(factor: float, than: str, digits: int = 3) -> str:
    """Such as "is about 100 times what it was"."""
    about = "about " if digits < 3 else ""
    size = spelt_out(rounded(max(factor, 1 / factor), digits))
    return f"is {about}{size} times what {than}" if factor > 1 else f"is {about}1/{size} of what {than}"
