"""When the next request may go out: what the source's settings allow, and what the service asks for."""

import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

from pipeline.values import as_utc

_WAIT_IN_WORDS = re.compile(
    r"(?:try again|retry) (?:(?:in|after) (an?|one|the next|[0-9]{1,6}) (second|minute|hour|day)|tomorrow)", re.I
)
_UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}


class Pace:
    """Shared by the calls that a source makes at the same time. While one waits, they all do."""

    def __init__(self, seconds_apart: float, sleep: Callable[[float], None]) -> None:
        self._seconds_apart, self._sleep = seconds_apart, sleep
        self._lock, self._last = threading.Lock(), -math.inf

    def take_turn(self) -> None:
        with self._lock:
            if (early := self._last + self._seconds_apart - time.monotonic()) > 0:
                self._sleep(early)
            self._last = time.monotonic()

    def pause(self, seconds: float) -> None:
        began = time.monotonic()
        with self._lock:
            # Whole seconds that went by in another call's pause count too.
            if (rest := seconds - int(time.monotonic() - began)) > 0:
                self._sleep(rest)


def is_rate_limited(status: int, headers: Mapping[str, str]) -> bool:
    """Some services say so with 403."""
    return status == 429 or (
        status == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")
    )


def wait_in_words(text: str) -> float | None:
    """Some services ask only in the body: "Please try again in one minute"."""
    if not (match := _WAIT_IN_WORDS.search(text)):
        return None
    amount, unit = (match[1] or "the next").lower(), _UNIT_SECONDS[(match[2] or "day").lower()]
    if amount == "the next":
        return unit - time.time() % unit
    return unit * (int(amount) if amount.isdecimal() else 1)


def requested_wait(headers: Mapping[str, str], *, is_limited: bool) -> float | None:
    resets = ("x-ratelimit-reset", "ratelimit-reset") if is_limited else ()
    for value in filter(None, map(headers.get, ("retry-after", *resets))):
        try:
            is_number = value.replace(".", "", 1).isdecimal()
            seconds = float(value) if is_number else as_utc(parsedate_to_datetime(value)).timestamp()
        except (ValueError, OverflowError):
            continue
        # A reset header is a delay for some services, and for others an epoch time in seconds or in parts of one.
        seconds /= next((parts for parts in (10**9, 10**6, 10**3) if seconds > 10**9 * parts), 1)
        return max(0, seconds - time.time() if seconds > 10**9 else seconds)
    return None
