"""Work that goes on while its earlier results are used. Arrow and NumPy let other threads run meanwhile."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from itertools import islice, repeat, takewhile
from typing import Any, TypeVar

from pipeline.watchdog import heartbeat

T = TypeVar("T")


def in_order(submit: Callable[[Any], Future[T]], calls: Iterable[tuple[Any, ...]], ahead: int) -> Iterator[T]:
    """Only so many calls are under way at a time, so that memory follows the chunk."""
    pending: deque[Future[T]] = deque()
    for arguments in calls:
        pending.append(submit(arguments))
        if len(pending) > ahead:
            yield _result(pending.popleft())
    while pending:
        yield _result(pending.popleft())


def in_threads(function: Callable[..., T], calls: Iterable[tuple[Any, ...]], threads: int = 1) -> Generator[T]:
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda arguments: pool.submit(copy_context().run, function, *arguments), calls, threads)


def read_ahead(items: Iterable[T]) -> Generator[T]:
    """A thread makes the next one while the caller uses this one."""
    remaining = iter(items)
    with closing(in_threads(lambda: list(islice(remaining, 1)), repeat(()))) as results:
        for (item,) in takewhile(bool, results):
            yield item


def _result(future: Future[T]) -> T:
    result = future.result()
    heartbeat()
    return result
