"""Which runs are waiting."""

from pipeline.records import RunRecord
from pipeline.store.journal import Journal


def waiting_runs(journal: Journal, version: int) -> list[RunRecord]:
    return journal.waiting(version)
