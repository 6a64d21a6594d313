"""What files' names say about which is the newer: the dates in them, or else their numbers."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import PurePath
from typing import Literal, NamedTuple

from pipeline.errors import Advice, Failure
from pipeline.store.file_ledger import LoadedFile
from pipeline.store.saved_pulls import File

Reading = Literal["year first", "month first", "day first"]
_READINGS: tuple[Reading, ...] = ("year first", "month first", "day first")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    "(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_YEAR, _GAP = r"(?P<year>(?:19|20)\d\d)", "[-_./ ]"
# `one` and `two` are the day and the month in either order. With a year of two digits, that may come first too.
_DATES = [
    re.compile(rf"(?<!\d){pattern}", re.ASCII)
    for pattern in (
        rf"{_YEAR}{_GAP}(?P<month>\d\d?){_GAP}(?P<day>\d\d?)(?!\d)",
        rf"(?P<one>\d\d?){_GAP}(?P<two>\d\d?){_GAP}{_YEAR}(?!\d)",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?=(\d{{4}}|\d{{6}})?(?!\d))",
        rf"(?P<one>\d\d)(?P<two>\d\d){_YEAR}(?!\d)",
        rf"{_YEAR}{_GAP}?{_MONTH}(?:{_GAP}?(?P<day>\d\d?))?(?!\d)",
        rf"(?P<day>\d\d?){_GAP}?{_MONTH}{_GAP}?{_YEAR}(?!\d)",
        rf"{_MONTH}{_GAP}?(?:(?P<day>\d\d?),?{_GAP})?{_YEAR}(?!\d)",
        r"(?P<one>\d\d)[-_.](?P<two>\d\d)[-_.](?P<short>\d\d)(?!\d)",
        rf"{_YEAR}[-_./](?P<month>\d\d)(?!\d)",
        rf"(?P<month>\d\d)[-_.]{_YEAR}(?!\d)",
    )
]
# So many of the last loads show how a folder's names are to be read, and whether their numbers count upwards.
_WITNESSES = 100
_IN_ARCHIVE = ".zip/"


class _Name(NamedTuple):
    # Without its date and numbers: what the files of one series have in common.
    series: str
    dates: dict[Reading, date]
    numbers: tuple[int, ...]


def _dates(parts: dict[str, str | None]) -> dict[Reading, date]:
    one, two, short, month, year = (parts.get(name) or "" for name in ("one", "two", "short", "month", "year"))
    orders: dict[Reading, tuple[str, str, str]]
    if month:
        month = month if month.isdigit() else str(_MONTHS.index(month[:3]) + 1)
        orders = dict.fromkeys(_READINGS, (year, month, parts.get("day") or "1"))
    else:
        orders = {"month first": (year or f"20{short}", one, two), "day first": (year or f"20{short}", two, one)}
        if short:
            orders["year first"] = (f"20{one}", two, short)
    found = {}
    for reading, order in orders.items():
        with suppress(ValueError):
            found[reading] = date(*map(int, order))
    return found


@lru_cache(4096)
def _parse(name: str) -> _Name:
    rest, dates = name.lower(), {}
    for match in (match for pattern in _DATES for match in pattern.finditer(name.lower())):
        if dates := _dates(match.groupdict()):
            rest = f"{rest[: match.start()]}*{rest[match.end() :]}"
            break
    archive, mark, member = rest.partition(_IN_ARCHIVE)
    rest = PurePath(archive).name + mark + member  # A folder's name says nothing: it may be renamed.
    return _Name(re.sub("[0-9]+", "#", rest), dates, tuple(map(int, re.findall("[0-9]+", rest))))


def _member(name: str) -> _Name:
    """Its own name within an archive, which orders the members of one that has a date too."""
    return _parse(name.lower().partition(_IN_ARCHIVE)[2])


def _dated(file: File, way: Reading) -> tuple[date, date]:
    return _parse(file.name).dates[way], _member(file.name).dates.get(way, date.min)


def place_in_series(name: str) -> tuple[object, ...]:
    """Its date, and the numbers in it and in its folders, if it has any."""
    return (*_parse(name).dates.values(), *re.findall("[0-9]+", re.sub(r"^\w+://[^/]*", "", name)))


def _are_related(one: _Name, other: _Name) -> bool:
    """Whether they are of one series, even if one name has gained a word such as "copy" or "done"."""
    shorter, longer = sorted((_without_endings(one.series), _without_endings(other.series)), key=len)
    return shorter in longer


def _without_endings(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]+)+$", "", name)


def name_order(name: str) -> list[int | str]:
    """With numbers as numbers, and `export.csv` before `export (1).csv`."""
    stem = _without_endings(name)
    return [*(int(part) if n % 2 else part for n, part in enumerate(re.split("([0-9]+)", stem))), -1, name]


class Sequencer:
    """Compares the files of one folder, reading all their names in the same way."""

    def __init__(self, files: Iterable[File], loaded: Sequence[LoadedFile], day_first: bool | None) -> None:
        self._loaded = loaded[-_WITNESSES:]
        names = [file.name for file in files] + [load.name for load in self._loaded]
        dated = [part.dates for name in names for part in (_parse(name), _member(name)) if part.dates]
        self._readings = [reading for reading in _READINGS if all(reading in dates for dates in dated)]
        if day_first is not None and (stated := _READINGS[1 + day_first]) in self._readings:
            self._readings = [stated]

    def _by_date(self, files: Sequence[File]) -> list[File] | None:
        if not self._readings or not all(_parse(file.name).dates for file in files):
            return None
        by_name = sorted(files, key=lambda file: name_order(file.name))
        first, *others = (sorted(by_name, key=partial(_dated, way=way)) for way in self._readings)
        for one, other in (pair for order in others for pair in zip(first, order, strict=True)):
            if one != other:
                raise Failure(
                    f"Either {one.name} or {other.name} could be the older, as their dates can be read in two ways.",
                    Advice.to_set("day_first", "Set {} to true or false, or name the files like 2025-03-04."),
                )
        return first

    def in_order(self, files: Sequence[File]) -> list[File] | None:
        """Oldest first. None if their names are no series."""
        if (dated := self._by_date(files)) is not None:
            return dated
        is_series = len({_without_endings(_parse(file.name).series.partition(_IN_ARCHIVE)[0]) for file in files}) == 1
        return sorted(files, key=lambda file: name_order(file.name)) if is_series else None

    def newer_than(self, file: File, *, is_snapshot: bool) -> LoadedFile | None:
        """A loaded file that this one should have come before."""
        name = _parse(file.name)
        series = [other for other in self._loaded if _parse(other.name).series == name.series]
        # Several series may share a folder, each at its own pace. Snapshots all show the same thing.
        related = [other for other in self._loaded if _are_related(_parse(other.name), name)]
        peers = self._loaded[-1:] if is_snapshot else related or self._loaded
        namesakes = [other for other in peers if other.name == file.name]
        numbers = [_parse(other.name).numbers for other in series if not _parse(other.name).dates]
        counts_upwards = all(one <= other for one, other in pairwise(numbers)) and not namesakes
        for other in reversed(peers):
            theirs = _parse(other.name)
            same_series = theirs.series == name.series
            if name.dates and theirs.dates and self._readings:
                mine, others = (name.numbers, theirs.numbers) if same_series and not namesakes else ((), ())
                is_newer = any((theirs.dates[way], others) > (name.dates[way], mine) for way in self._readings)
            elif same_series and counts_upwards and theirs.numbers != name.numbers:
                is_newer = theirs.numbers > name.numbers
            else:
                is_newer = other.modified > file.modified and (not namesakes or other is namesakes[-1])
            if is_newer:
                return other
        return None

    def is_named_after(self, file: File, earlier: LoadedFile) -> bool:
        """Whether its name claims it as a later one of the series."""
        mine, theirs = _parse(file.name), _parse(earlier.name)
        if mine.dates and theirs.dates:
            return all(mine.dates[way] > theirs.dates[way] for way in self._readings)
        return mine.series == theirs.series and mine.numbers > theirs.numbers
