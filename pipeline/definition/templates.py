"""Jinja SQL files: what they read, and their text for a given database."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pipeline.errors import Invalid

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_READERS = ("ref", "changed", "quarantined")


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
    # Which of `ref`, `changed` and `quarantined` it calls.
    calls: tuple[str, ...]

    @classmethod
    @lru_cache(256)
    def parse(cls, name: str, text: str) -> "SqlFile":
        from jinja2 import TemplateSyntaxError, nodes

        try:
            tree = _jinja().parse(text)
        except TemplateSyntaxError as error:
            raise Invalid(f"{name}, line {error.lineno}: {error.message}") from None
        reads: dict[str, int] = {}
        calls = set()
        for call in tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name in _READERS:
                if not call.args or not isinstance(call.args[0], nodes.Const):
                    raise Invalid(f"{name}, line {call.lineno}: {call.node.name}() takes a name in quotes")
                reads.setdefault(call.args[0].value, call.lineno)
                calls.add(call.node.name)
        return cls(name, text, reads, tuple(sorted(calls)))

    def render(self, macros: Mapping[str, Callable[..., str]]) -> str:
        """The query, ending in a line break so that a last comment cannot swallow what follows."""
        from jinja2 import TemplateError

        try:
            return _compile(self.text).render(macros).strip().removesuffix(";") + "\n"
        except (TemplateError, TypeError, KeyError) as error:
            raise Invalid(f"{self.name}: {error}") from None
