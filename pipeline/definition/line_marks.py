"""Leads from a place in rendered SQL back to its line in the file, by a comment at the end of each line."""

import re
from dataclasses import replace

from jinja2 import Environment

from pipeline.definition.templates import SqlFile

_MARK = re.compile(r"--@(\d+)$", re.MULTILINE)


def with_line_marks(sql: SqlFile) -> SqlFile:
    text, parts = sql.without_semicolon.rstrip(), []
    for first, kind, value in Environment().lex(text):
        *ended, rest = value.split("\n") if kind == "data" else [value]
        parts += [*(f"{line} --@{number}\n" for number, line in enumerate(ended, first)), rest]
    last = text.count("\n") + 1
    return replace(sql, text=f"{''.join(parts)} --@{last}")


def line_at(rendered: str, offset: int) -> int:
    """Past the last line, where a database notices what is missing, it is that line."""
    marks = list(_MARK.finditer(rendered))
    return int(next((mark for mark in marks if mark.end() >= offset), marks[-1])[1])
