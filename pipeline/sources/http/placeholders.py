"""`{cursor}` and `{parent.COLUMN}` in a source's url, params and body."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from pipeline.errors import Failure
from pipeline.quoting import quoted
from pipeline.values import as_text

# Only these names, since a query language may have braces of its own.
PLACEHOLDER = re.compile(r"(?<!\$)\{(cursor|parent\.[^{}:]+)(?::([^{}]+))?\}")
# From a placeholder's name and format to its value. None if there is none yet.
Lookup = Callable[[str, str | None], Any]


def placeholders_in(document: Any, *, is_named: bool = False) -> Iterator[tuple[str, bool]]:
    """Each one's name, and whether it is all of a named value, which could be left out."""
    if isinstance(document, str):
        yield from ((match[1], is_named and match[0] == document) for match in PLACEHOLDER.finditer(document))
    elif isinstance(document, dict):
        for value in document.values():
            yield from placeholders_in(value, is_named=True)
    elif isinstance(document, list):
        for item in document:
            yield from placeholders_in(item)


def filled(document: Any, lookup: Lookup) -> Any:
    """A text that is only a placeholder takes its value's type, and is left out if there is no value."""
    if isinstance(document, dict):
        pairs = ((name, given, filled(given, lookup)) for name, given in document.items())
        return {name: value for name, given, value in pairs if value is not None or given is None}
    if isinstance(document, list):
        return [filled(item, lookup) for item in document]
    if not isinstance(document, str):
        return document
    if whole := PLACEHOLDER.fullmatch(document):
        return lookup(whole[1], whole[2])
    return PLACEHOLDER.sub(lambda match: as_text(lookup(match[1], match[2])) or "", document)


def filled_url(url: str, lookup: Lookup) -> str:
    """No value can lead to another host, path or parameter than the definition means."""
    if PLACEHOLDER.search("/".join(url.partition("?")[0].split("/")[:3])):
        raise Failure("its url has a placeholder before the path", "Write the scheme and host out.")

    def escaped(match: re.Match[str]) -> str:
        is_path = match[2] == "path"
        text = quote(as_text(lookup(match[1], None if is_path else match[2])) or "", safe="/" if is_path else "")
        if {".", "..", ""} & set(text.split("/")):
            raise Failure(f"{match[1]} is {quoted(repr(text), 'a value')}, which a URL would take for another path")
        return text

    return PLACEHOLDER.sub(escaped, url)
