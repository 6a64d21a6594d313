"""Jinja SQL files: what they read, and their text for a given database."""

import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from pipeline.definition.aliases import Relation, mark, with_relations
from pipeline.definition.macro_advice import AdvisingMacro, advice_on
from pipeline.errors import Invalid
from pipeline.sql_tokens import COMMENT, QUOTED_NAME, TEXT
from pipeline.values import ColumnType

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_READERS = ("ref", "changed", "quarantined", "history")
# What `history()` gives besides a table's columns and `_version`.
VALIDITY: dict[str, ColumnType] = {"_until": "integer", "valid_from": "timestamp", "valid_to": "timestamp"}
JINJA_TAG = r"(?s:\{\{.*?\}\}|\{%.*?%\})"
JINJA_COMMENT = r"(?s:\{\#.*?\#\})"
# Each of these also matches the tokens within which it must not look.
_LAST_SEMICOLON = re.compile(rf"{TEXT}|{QUOTED_NAME}|{COMMENT}|{JINJA_COMMENT}|(?P<last>;)(?=(?:\s|{COMMENT})*+\Z)")
_COMMENT = re.compile(rf"(?P<kept>{TEXT}|{QUOTED_NAME})|{COMMENT}|{JINJA_COMMENT}")
# In a macro's arguments, SQL stands in quotes.
_QUOTED = re.compile(rf"(?P<kept>{JINJA_TAG})|{TEXT}|{QUOTED_NAME}")
_TOTAL = re.compile(r"\b(sum|total|count|avg)\s*\(", re.IGNORECASE)
# Where either database names the word that it objects to.
_OBJECTION = re.compile(
    r'"([^"]+)"|(?:column|column name|table|function):? ([\w.]+)|(\w+)\(|(UNION|EXCEPT|INTERSECT|\w+ BY|HAVING)'
)


@cache
def _jinja() -> "Environment":
    """Imported late, since most datasets have no SQL."""
    from jinja2 import Environment, StrictUndefined

    return Environment(undefined=StrictUndefined)


@cache
def _compile(text: str) -> "Template":
    return _jinja().from_string(text)


@dataclass(frozen=True)
class SqlFile:
    name: str
    text: str
    # Each table or view that it reads, with the line of the first mention.
    reads: dict[str, int]
    # Which of `ref`, `changed`, `quarantined` and `history` it calls.
    calls: tuple[str, ...]
    # Those that it reads with `history`. Not in its repr, of which stored fingerprints are digests.
    histories: dict[str, int] = field(repr=False)

    @classmethod
    @lru_cache(256)
    def parse(cls, name: str, text: str) -> "SqlFile":
        from jinja2 import TemplateSyntaxError, nodes

        try:
            tree = _jinja().parse(text)
        except TemplateSyntaxError as error:
            raise Invalid(f"{name}, line {error.lineno}: {error.message}") from None
        reads: dict[str, int] = {}
        histories: dict[str, int] = {}
        calls = set()
        for call in tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name in _READERS:
                if not call.args or not isinstance(call.args[0], nodes.Const):
                    raise Invalid(f"{name}, line {call.lineno}: {call.node.name}() takes a name in quotes")
                reads.setdefault(call.args[0].value, call.lineno)
                calls.add(call.node.name)
                if call.node.name == "history":
                    histories.setdefault(call.args[0].value, call.lineno)
        return cls(name, text, reads, tuple(sorted(calls)), histories)

    @property
    def without_semicolon(self) -> str:
        return _LAST_SEMICOLON.sub(lambda token: "" if token["last"] else token[0], self.text)

    @property
    def code(self) -> str:
        """Without its comments."""
        return _COMMENT.sub(r"\g<kept>", self.text)

    @property
    def has_totals(self) -> bool:
        return bool(_TOTAL.search(_QUOTED.sub(r"\g<kept>", self.code)))

    def render(self, macros: Mapping[str, Callable[..., str]]) -> str:
        """The query, ending in a line break so that a last comment cannot swallow what follows."""
        from jinja2 import TemplateError

        relations: list[Relation] = []

        def read(reader: str, name: str) -> str:
            relations.append(Relation(name, macros[reader](name)))
            return mark(len(relations) - 1)

        readers: dict[str, Callable[..., str]] = {
            reader: partial(read, reader) for reader in _READERS if reader in macros
        }
        advising = {name: AdvisingMacro(name, macro) for name, macro in {**macros, **readers}.items()}
        try:
            text = _compile(self.without_semicolon).render(advising)
        except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise Invalid(f"{self.place_of_line(line)}: {advice_on(error, self.text, macros)}") from None
        return with_relations(text.strip().removesuffix(";") + "\n", relations)

    def place_of_line(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def place_of_word(self, word: str) -> str:
        """The file, with the first line that has the word outside a comment."""
        pattern = re.compile(
            rf"(?<!\w){re.escape(word)}(?!\w)" if word[0].isalnum() else re.escape(word), re.IGNORECASE
        )
        lines = (line.partition("--")[0] for line in self.text.splitlines())
        return next((self.place_of_line(n) for n, line in enumerate(lines, 1) if pattern.search(line)), self.name)

    def place_of(self, objection: str) -> str:
        """The line that a database's error is about. Its own positions are in a text that the author has never seen."""
        found = _OBJECTION.search(objection)
        return self.place_of_word(found[found.lastindex or 0]) if found else self.name
