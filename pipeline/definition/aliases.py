"""Puts the tables that a SQL file reads in their places, each under its own name unless the file gives it another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.sql_tokens import COMMENT, QUOTED_NAME, TEXT

_MARK = re.compile(r"\x01(?P<number>\d+)\x01")
_TOKEN = re.compile(rf"(?P<comment>{COMMENT})|{TEXT}|{QUOTED_NAME}|{_MARK.pattern}|\w+|\S")
_STARTS_A_NAME = re.compile(r"""[\w"'`\[]""")
# The words that may follow a table which has no alias.
_NEXT_CLAUSE = re.compile(
    "where|on|using|join|inner|left|right|full|cross|natural"
    "|group|having|window|order|limit|offset|fetch|union|intersect|except"
)


class Relation(NamedTuple):
    name: str
    # A table's full name, or a subquery.
    sql: str


def mark(number: int) -> str:
    """Stands for a relation until the text around it is known."""
    return f"\x01{number}\x01"


def with_relations(sql: str, relations: Sequence[Relation]) -> str:
    """Replaces each `mark` with the relation of that number."""
    tokens = [token for token in _TOKEN.finditer(sql) if not token["comment"]]
    # Padded, so that each token has two words before it and one after it.
    words = ["", "", *(token[0].lower() for token in tokens), ""]
    # In a view SQLite has only bare names, so `WITH orders AS` would hide the table. It is read further out instead.
    own_names = _names_of_with(words)
    hidden = sorted({name for name, text in relations if name in own_names and _from_outside(name, text) != text})
    for at, token in reversed(list(enumerate(tokens, 2))):
        if token["number"]:
            name, text = relations[int(token["number"])]
            if name in hidden:
                text = _from_outside(name, text)
            placed = _placed(name, text, before=words[at - 2 : at], after=words[at + 1])
            sql = sql[: token.start()] + placed + sql[token.end() :]
    # What is left stands in a comment, which a subquery's line breaks would end.
    sql = _MARK.sub(lambda found: relations[int(found["number"])].sql.replace("\n", " "), sql)
    outer = ", ".join(f'"_{name}_" AS NOT MATERIALIZED (SELECT * FROM "{name}")' for name in hidden)
    return f"WITH {outer} SELECT * FROM ({sql}) AS q\n" if hidden else sql


def _names_of_with(words: Sequence[str]) -> set[str]:
    return {
        name.strip('"')
        for name, word, following in zip(words, words[1:], words[2:], strict=False)
        if word == "as" and following in ("(", "not", "materialized")
    }


def _from_outside(name: str, text: str) -> str:
    return f'"_{name}_"' if text == f'"{name}"' else text.replace(f'FROM "{name}" AS', f'FROM "_{name}_" AS')


def _placed(name: str, text: str, before: Sequence[str], after: str) -> str:
    """The relation as it must be written between those words."""
    if after == ".":
        return f'"{name}"'
    opens_a_join = before[1] == "(" and before[0] in ("from", "join", "(") and after != ")"
    is_in_from = opens_a_join or before[1] in ("from", "join", ",")
    has_alias = _STARTS_A_NAME.match(after) and not _NEXT_CLAUSE.fullmatch(after)
    is_named = has_alias or text.endswith(f'"{name}"')
    return f'{text} AS "{name}"' if is_in_from and not is_named else text
