"""Makes SQLite notice a mistake that it would pass over, and finds where in a query one stands."""

import re
from collections.abc import Callable

from pipeline.sql_tokens import COMMENT, QUOTED_NAME, SQLITE_NAME, TEXT

_QUOTED = re.compile(f"{TEXT}|{COMMENT}|{SQLITE_NAME}|({QUOTED_NAME})")
_OF_SYNTAX = re.compile(r'(?:near|unrecognized token:) "(.+)"(?:: syntax error)?', re.DOTALL)
_OF_NAME = re.compile(r"(?:: (?:\w+\.)*|function )(.+?)(?:\(\))?$")


def with_strict_names(sql: str) -> str:
    """SQLite takes an unknown name in double quotes for a text. One in backticks is always a name."""

    def in_backticks(token: re.Match[str]) -> str:
        return "`" + token[1][1:-1].replace('""', '"').replace("`", "``") + "`" if token[1] else token[0]

    return _QUOTED.sub(in_backticks, sql)


def find_mistake(sql: str, objection: Callable[[str], str]) -> int | None:
    """SQLite names the word, and not its place. So each place that has it is tried."""
    said = objection(sql)
    if syntax := _OF_SYNTAX.fullmatch(said):
        # It reads no further than the word.
        places = re.finditer(re.escape(syntax[1]), sql)
        return next((at.start() for at in places if objection(sql[: at.end()]) == said), None)
    if name := _OF_NAME.search(said):
        # It ignores a name's case, and repeats it as it is written.
        for at in re.finditer(rf"(?<!\w){re.escape(name[1])}(?!\w)", sql):
            if objection(sql[: at.start()] + at[0].swapcase() + sql[at.end() :]) != said:
                return at.start()
    return len(sql) if said == "incomplete input" else None
