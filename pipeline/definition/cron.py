"""The five fields of a cron expression."""

import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, _WEEKDAYS),
)
_ENTRY = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/[1-9]\d*)?", re.ASCII)


def check_cron(expression: str) -> str:
    fields = expression.lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError('write minute, hour, day, month and weekday as cron does, such as "0 6 * * *"')
    for field, (name, least, greatest, words) in zip(fields, _FIELDS, strict=True):
        for entry in field.split(","):
            match = _ENTRY.fullmatch(entry)
            if not match or not all(
                end in words or (end.isdigit() and least <= int(end) <= greatest) for end in match.groups() if end
            ):
                raise ValueError(f"the {name} is {field}, but cron takes *, {least} to {greatest}, ranges and steps")
    return expression
