"""Keeps secrets out of everything that Lockgate prints, logs or stores."""

import re
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
SECRET_NAME = re.compile(r"key|token|secret|passw|pwd|credential|auth", re.IGNORECASE)

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)(\S+)(@)")
_SECRET_PARAMETER = re.compile(rf"([?&;][\w$.-]*(?:{SECRET_NAME.pattern})[\w-]*=)([^\s&;'\"]+)()", re.I)
_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this value from now on, however a URL spells it."""
    if secret:
        _known.update({secret, unquote(secret), quote(secret, safe=""), quote_plus(secret)})


def remember_within(url: str) -> None:
    """Mask the password and secret parameters of a URL from now on."""
    for match in (*_URL_PASSWORD.finditer(url), *_SECRET_PARAMETER.finditer(url)):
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
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}\3", text))
