"""Lets the database work while the run reads a source. To the run's later statements, that work is already done."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

_is_inside = ContextVar("is_inside", default=False)


class Background:
    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None
        self._work: Future[None] | None = None

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Its end waits for the work, and raises what that has raised."""
        try:
            with ThreadPoolExecutor(1) as self._thread:
                yield
            self.wait()
        finally:
            self._thread = self._work = None

    def start(self, work: Callable[[], None]) -> None:
        """Where that is not `allowed`, it does the work at once."""
        if not self._thread:
            work()
            return
        self.wait()
        context = copy_context()
        context.run(_is_inside.set, True)
        self._work = self._thread.submit(context.run, work)

    def wait(self) -> None:
        if self._work and not _is_inside.get():
            self._work.result()
