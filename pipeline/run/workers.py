"""Where the per-chunk work runs: in this process, in threads beside it, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from functools import partial
from multiprocessing import forkserver
from multiprocessing.context import ForkServerContext, ForkServerProcess
from types import ModuleType
from typing import Any, TypeVar

from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.overlap import in_order, in_threads
from pipeline.watchdog import on_stall, with_heartbeats

T = TypeVar("T")
# Below this, starting processes costs more than it saves.
WORTH_A_POOL = 50_000
# One process loads what they prepare, and it cannot keep up with more.
_MOST_LOCAL_WORKERS = 4
_CLUSTER_WAIT_SECONDS = 60


class _KillableContext(ForkServerContext):
    """A pool has no way of its own to end a worker that is busy."""

    def __init__(self) -> None:
        self._processes: list[ForkServerProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> ForkServerProcess:  # type: ignore[override]
        self._processes.append(ForkServerProcess(*arguments, **options))
        return self._processes[-1]

    def kill(self) -> None:
        for process in self._processes:
            if process.is_alive():
                process.kill()


class Workers:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._setting = workspace.settings.workers
        self._executor: Executor | None = None
        self._client: Any = None
        self._count = 0

    def close(self) -> None:
        if self._client:
            if self._executor:
                self._executor.shutdown(wait=False)
            self._client.close()
        elif self._executor:
            self._executor.shutdown(cancel_futures=True)

    def expect(self, records: int, *, runs_python: bool, with_suites: bool) -> None:
        """Call it while reading. A pool's slow imports then overlap with the rest of the reading."""
        if self._count or not records:
            return
        if isinstance(self._setting, str) and self._setting != "auto":
            self._join_cluster(self._workspace.expand(self._setting))
        elif runs_python and records >= WORTH_A_POOL:
            self._count = self._setting if isinstance(self._setting, int) else _automatic_count()
            if self._count:
                # Forked from a server that has done the imports, they start at once, and share none of our connections.
                suites = ["pipeline.rows.warm_suites"] if with_suites else []
                multiprocessing.set_forkserver_preload([*suites, "pipeline.rows.warm"])
                forkserver.ensure_running()

    def _join_cluster(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Invalid(
                "lockgate.yml names a Dask cluster, but Dask is not installed.", "Install Lockgate with its dask extra."
            ) from None
        try:
            self._client = Client(address, set_as_default=False, timeout=10)
            on_stall(self._client.close)
            self._client.wait_for_workers(1, _CLUSTER_WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise Failure(
                f"The Dask cluster at {address} cannot be used: {error}", "Check its scheduler and workers."
            ) from error
        self._executor, self._count = self._client.get_executor(pure=False), sum(self._client.nthreads().values())

    def _submit(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> Future[T]:
        if not self._executor:
            context = _KillableContext()
            on_stall(context.kill)
            self._executor = ProcessPoolExecutor(self._count, context, _start_worker)
        # A new worker would run the user's main script again, and it needs nothing from there.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Dask finds a chunk large.
                return self._executor.submit(function, *arguments)
        finally:
            sys.modules["__main__"] = main

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """The results in order."""
        if not self._count:
            yield from with_heartbeats(function(*arguments) for arguments in calls)
            return
        try:
            yield from in_order(partial(self._submit, function), calls, self._count)
        except BrokenExecutor as error:
            raise Failure(
                "A worker process died, perhaps for lack of memory.", "Lower chunk_rows or workers in lockgate.yml."
            ) from error

    def ahead(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Like `map`, for work that Arrow does. Threads make the next results while the caller uses this one."""
        return self.map(function, calls) if self._client else in_threads(function, calls, threads=2)

    def nearby(self, function: Callable[..., T], *arguments: Any) -> T:
        """On this machine, for work that needs the store. A local worker has already imported what it needs."""
        return function(*arguments) if self._client else next(self.map(function, [arguments]))


def _automatic_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_LOCAL_WORKERS) if cores > 1 else 0


def _start_worker() -> None:
    os.dup2(2, 1)  # What a cleaning function prints must not spoil `--json`.

    def end_with_the_run() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_the_run, daemon=True).start()
