"""Keeps secrets out of everything that Lockgate prints, logs or stores."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
# A name is secret unless it is known not to be, as `keyword`, `author` and `sort_key` are.
_ORDINARY_KEY = "".join(
    rf"(?<!{word})(?<!{word}[_-])" for word in ("sort", "order", "group", "partition", "foreign", "join", "cursor")
)
SECRET_NAME = re.compile(rf"{_ORDINARY_KEY}key(?!word)|token|secret|passw|pwd|credential|auth(?!or(?!i[sz]))", re.I)

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)(\S+)(@)")
_SECRET_PARAMETER = re.compile(rf"([?&;][\w$.-]*(?:{SECRET_NAME.pattern})[\w-]*=)([^\s&;'\"]+)()", re.I)
# Apart from those, since a source's stored identity depends on what `mask_urls` masks.
_SIGNATURE = re.compile(r"([?&](?:[\w-]*signature|sig)=)([^\s&;'\"]+)()", re.I)
_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this value from now on, however a URL spells it."""
    if secret:
        _known.update({secret, unquote(secret), quote(secret, safe=""), quote_plus(secret)})


def named_secrets(document: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each single value in it that has a secret's name, as its mapping and that name."""
    if isinstance(document, dict):
        for name, value in document.items():
            if isinstance(value, str | int | float) and SECRET_NAME.search(str(name)):
                yield document, name
            else:
                yield from named_secrets(value)
    elif isinstance(document, list):
        for item in document:
            yield from named_secrets(item)


def remember_named(document: Any) -> None:
    """Mask the values that have a secret's name from now on. A small number, as for max_tokens, is none."""
    for value in (holder[name] for holder, name in named_secrets(document)):
        if isinstance(value, str) or len(str(value)) > 5:
            remember(str(value))


def remember_within(url: str) -> None:
    """Mask the password and secret parameters of a URL from now on."""
    for match in (*_URL_PASSWORD.finditer(url), *_SECRET_PARAMETER.finditer(url), *_SIGNATURE.finditer(url)):
        remember(match[2])
        # A driver takes what follows an unescaped @ for the host, and names it in its error.
        for part in match[2].split("@")[1:]:
            remember(part)


def scrub(text: str) -> str:
    """The text without any known secret, URL password or secret URL parameter."""
    for secret in sorted(_known, key=len, reverse=True):
        # A very short secret would otherwise blank out parts of ordinary words.
        pattern = re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, MASK, text)
    return mask_urls(text)


def mask_urls(text: str) -> str:
    """A source's identity is a digest of this, so a change to what it masks resets stored cursors."""
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}\3", text))
