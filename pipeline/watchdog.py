"""Gives up on work that makes no progress.

The work runs in a thread of its own, so that the caller gets control back whatever that thread does. Python cannot
end a thread, so one that is given up is cut off instead: its queries are cancelled, its workers are killed, and its
next `heartbeat` raises. The store calls that before each statement, so such a thread never writes again.
"""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from datetime import timedelta
from typing import TypeVar

from pipeline.errors import Failure
from pipeline.wording import duration

T = TypeVar("T")
_LOOKS_PER_LIMIT = 10
_LONGEST_LOOK_SECONDS = 10
_TRIES_TO_STOP = 3
_THREAD_NAME = "lockgate run"
_current: ContextVar["Watchdog | None"] = ContextVar("watchdog", default=None)


class CutShort(Failure):
    """The work ended without recording why, so the caller must."""


class Stalled(CutShort):
    @classmethod
    def after(cls, limit: timedelta, step: str = "", place: str = "") -> "Stalled":
        return cls(
            f"The run made no progress for {duration(limit)}, and was ended."
            + (f" Its last step was: {step}." if step else "")
            + (f" It was stuck at {place}." if place else ""),
            "Look for a lock on the source, or for code or SQL that never ends. If one step really takes so long,"
            " raise stalled_after in lockgate.yml.",
        )


class _Abandoned(BaseException):
    """Not an Exception, so that no step takes it for a failure of its own and goes on."""


class Watchdog:
    def __init__(self, limit: timedelta, on_look: Callable[[], None], cancel: Callable[[], object]) -> None:
        """`on_look` is called every few seconds for as long as the work has not stalled, and `cancel` if it has."""
        self._limit, self._on_look = limit, on_look
        self.cancellations = [cancel]
        self._progressed = time.monotonic()
        self._step = ""
        self._abandoned = False

    def run(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def watched() -> None:
            _current.set(self)
            try:
                result.set_result(work())
            except SystemExit:
                result.set_exception(CutShort("The dataset's code called exit().", "Ask its author to correct that."))
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=copy_context().run, args=(watched,), name=_THREAD_NAME, daemon=True)
        limit = self._limit.total_seconds()
        try:
            self._on_look()
            self._progressed = time.monotonic()
            thread.start()
            while wait([result], min(limit / _LOOKS_PER_LIMIT, _LONGEST_LOOK_SECONDS)).not_done:
                if time.monotonic() - self._progressed > limit:
                    raise Stalled.after(self._limit, self._step, _place_of(thread))
                self._on_look()
        except BaseException:  # Ctrl-C too.
            self._abandon(thread)
            raise
        thread.join()
        return result.result()

    def hear(self, step: str = "") -> None:
        """A heartbeat, from any thread."""
        if self._abandoned:
            raise _Abandoned
        self._progressed, self._step = time.monotonic(), step or self._step

    def _abandon(self, thread: threading.Thread) -> None:
        self._abandoned = True
        for _ in range(_TRIES_TO_STOP):
            if not thread.is_alive():
                return
            # First, so that the thread does not report a cancelled query as the cause.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Abandoned))
            # Each in a thread, since a server that hangs may not answer a cancellation either.
            helpers = [threading.Thread(target=_try, args=(cancel,), daemon=True) for cancel in self.cancellations]
            for helper in helpers:
                helper.start()
            deadline = time.monotonic() + 1
            for ending in (*helpers, thread):
                ending.join(max(0, deadline - time.monotonic()))


def heartbeat() -> None:
    """Say that the work is getting on. Outside a watchdog it does nothing."""
    if watchdog := _current.get():
        watchdog.hear()


def with_heartbeats(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        heartbeat()
        yield item


def on_stall(cancel: Callable[[], object]) -> None:
    """Name a way to end what the work may wait for. It is called from another thread, perhaps when that is over."""
    if watchdog := _current.get():
        watchdog.cancellations.append(cancel)


def has_left_work_behind() -> bool:
    """Whether a thread that was given up still runs. Ask between runs."""
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


def _try(cancel: Callable[[], object]) -> None:
    with suppress(Exception):
        cancel()


def _place_of(thread: threading.Thread) -> str:
    """The innermost of the dataset's own lines that the thread is in."""
    frame = sys._current_frames().get(thread.ident or 0)
    lines = [(step.f_code.co_filename, line) for step, line in traceback.walk_stack(frame)] if frame else []
    return next((f"{file}, line {line}" for file, line in lines if file.startswith("datasets/")), "")
