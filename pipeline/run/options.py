"""The options with which a run was asked for."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pipeline.records import RunRecord
from pipeline.run.backfill import Backfill
from pipeline.values import utc_now


@dataclass(frozen=True)
class Options:
    now: datetime | None = None
    full: bool = False
    backfill: Backfill | None = None
    # Ask only the sources that said they have more.
    continuing: bool = False
    # Keep to each source's pace, as `watch` does, and not only to `every`.
    paced: bool = False
    # Seconds to wait for the lock.
    wait: float = 0
    # The process is a command's own, so it may be ended if nothing else stops a stalled run.
    owns_process: bool = False
    # The process ends after this dataset, so no other can need pandas.
    is_last: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    # Told what the run is doing, in a few words.
    on_progress: Callable[[str], None] = lambda activity: None
    # Told the step alone, for the watchdog. The detail may be a source's own words, which no log should keep.
    on_step: Callable[[str], None] = lambda step: None

    def progress(self, step: str, detail: str = "") -> None:
        self.on_step(step)
        self.on_progress(f"{step}: {detail}" if detail else step)

    def replaces_source(self, source: str) -> bool:
        """Whether a backfill's file is read in its place."""
        return bool(self.backfill and source in self.backfill.files)

    def new_record(self, dataset: str, **facts: Any) -> RunRecord:
        return RunRecord(dataset=dataset, started=self.now or utc_now(), clock_was_set=self.now is not None, **facts)
