"""What `add` saw in a table's values that the user should look into. It quotes none of them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pipeline.rows.spelling import SHORT_YEAR
from pipeline.setup.column_profile import ColumnProfile
from pipeline.setup.names import suggests
from pipeline.setup.profile import TableProfile
from pipeline.values import TIMES
from pipeline.wording import count

_DIGITS = re.compile(r"[-+]?[0-9.]+")
_AMOUNT = re.compile(r"-?[$€£¥] ?-?[0-9][0-9., ]*|-?[0-9][0-9., ]*[$€£¥%]")
# The years 2000 to 2049, as a spreadsheet counts days.
_FIRST_DAY, _LAST_DAY = 36526, 54788


def doubts(profile: TableProfile) -> Iterator[str]:
    alike = defaultdict(list)
    for column in profile.columns.values() if profile.rows else ():
        if doubt := _doubt(column):
            alike[doubt].append(column.name)
    for doubt, names in alike.items():
        yield f"{', '.join(names)}: {doubt}."
    if profile.unreadable:
        yield f"{count(profile.unreadable, 'line')} will be quarantined, first {profile.first_unreadable}."
    if profile.null_rows:
        yield f"{count(profile.null_rows)} had no value at all. Such rows are left out, with a warning."


def _doubt(column: ColumnProfile) -> str | None:
    if not column.filled:
        return None if column.declared else "always empty so far, so taken as text"
    if column.type == "text":
        return None if column.spelling_matters and not column.stray else _why_text(column)
    if column.misspelt:
        habit = "day order" if column.type in TIMES else "decimal mark"
        return f"{count(column.misspelt)} will be quarantined, for another {habit} than the rest"
    is_surely_a_number = suggests(column.name, "id") or suggests(column.name, "money")
    may_be_days = column.type == "integer" and _FIRST_DAY <= (column.least or 0) <= (column.most or 0) <= _LAST_DAY
    if may_be_days and not is_surely_a_number:
        return "taken as numbers. If they are a spreadsheet's day numbers, format them as dates and save again"
    return None


def _why_text(column: ColumnProfile) -> str | None:
    where = f" ({column.stray_place})" if column.stray_place else ""
    if column.has_nanoseconds:
        return "taken as text, as some times are finer than a microsecond. A timestamp would drop those digits"
    if column.kinds & {"date", "timestamp"}:
        return f"only some values are dates, so taken as text{where}"
    if SHORT_YEAR.fullmatch(column.stray) and not suggests(column.name, "code"):
        return 'taken as text. If they are dates with a year of two digits, set type and a format such as "%d/%m/%y"'
    if _AMOUNT.fullmatch(column.stray):
        return "taken as text. To have numbers, remove the currency or percent sign in a cleaning function"
    if column.numbers_lead > 0 and column.stray and not _DIGITS.fullmatch(column.stray):
        return f"mostly numbers, but not all{where}, so taken as text"
    return None
