"""Puts the tables that a SQL file reads in their places, each under its own name unless the file gives it another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_MARK = re.compile(r"\x01(\d+)\x01")
_TOKEN = re.compile(r"""'[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/ | \x01\d+\x01 | \w+ | \S""", re.VERBOSE | re.DOTALL)
_ALIAS = re.compile(
    r"(?!(where|on|using|join|inner|left|right|full|cross|natural|group|having|window|order|limit|offset|fetch|union"
    r"""|intersect|except)$)[\w"'`\[]"""
)


class Relation(NamedTuple):
    name: str
    # A table's full name, or a subquery.
    sql: str


def mark(number: int) -> str:
    """Stands for a relation until the text around it is known."""
    return f"\x01{number}\x01"


def with_relations(sql: str, relations: Sequence[Relation]) -> str:
    tokens = [token for token in _TOKEN.finditer(sql) if not token[0].startswith(("--", "/*"))]
    words = ["", "", *(token[0].lower() for token in tokens), "", ""]
    # In a view SQLite has only bare names, so `WITH orders AS` would hide the table. It is read further out instead.
    subqueries = {
        name.strip('"')
        for name, word, following in zip(words, words[1:], words[2:], strict=False)
        if word == "as" and following in ("(", "not", "materialized")
    }
    hidden = sorted({name for name, text in relations if name in subqueries and _from_outside(name, text) != text})
    for at, token in reversed(list(enumerate(tokens, 2))):
        if found := _MARK.fullmatch(token[0]):
            name, text = relations[int(found[1])]
            text = _placed(
                name, _from_outside(name, text) if name in hidden else text, words[at - 2 : at], words[at + 1]
            )
            sql = sql[: token.start()] + text + sql[token.end() :]
    # What is left stands in a comment, which a subquery's line breaks would end.
    sql = _MARK.sub(lambda found: relations[int(found[1])].sql.replace("\n", " "), sql)
    outer = ", ".join(f'"_{name}_" AS NOT MATERIALIZED (SELECT * FROM "{name}")' for name in hidden)
    return f"WITH {outer} SELECT * FROM ({sql}) AS q\n" if hidden else sql


def _from_outside(name: str, text: str) -> str:
    return f'"_{name}_"' if text == f'"{name}"' else text.replace(f'FROM "{name}" AS', f'FROM "_{name}_" AS')


def _placed(name: str, text: str, before: Sequence[str], after: str) -> str:
    if after == ".":
        return f'"{name}"'
    opens_a_join = before[1] == "(" and before[0] in ("from", "join", "(") and after != ")"
    is_in_from = opens_a_join or before[1] in ("from", "join", ",")
    is_named = _ALIAS.match(after) or text.endswith(f'"{name}"')
    return f'{text} AS "{name}"' if is_in_from and not is_named else text
