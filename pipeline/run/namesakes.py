"""A table without a key that a drop folder feeds: each file has rows of its own, whose keys start with its mark.

When a name comes again with other content, that is either a correction, which replaces the earlier rows, or a new file.
"""

from collections.abc import Sequence

from pipeline.checks.phases import Reuse
from pipeline.sources.pull import Batch, Fate
from pipeline.store.marked_rows import MarkedRows
from pipeline.store.table_changes import TableChanges

# A new file may happen to begin with all the rows of a shorter one.
_BEYOND_CHANCE = 4


def _judged(batch: int, fate: Fate, shared: int, rows: int) -> Reuse:
    """By what became of the earlier file, and by how many of its rows the later one has too."""
    most, few = 3 * shared >= 2 * rows, 3 * shared <= rows
    if not rows:
        return Reuse(batch, shared, rows, is_correction=fate != "moved away", is_sure=True)
    match fate:
        case "rewritten":  # Or so it seems: a file system may give a new file a deleted one's number.
            return Reuse(batch, shared, rows, is_correction=True, is_sure=2 * shared >= rows)
        case "continued":
            return Reuse(batch, shared, rows, is_correction=True, is_sure=rows >= _BEYOND_CHANCE)
        case "replaced":
            return Reuse(batch, shared, rows, is_correction=most, is_sure=most or few)
        case "moved away":
            return Reuse(batch, shared, rows, is_correction=most, is_sure=not most)


def settle_namesakes(rows: TableChanges, batches: Sequence[Batch], marks: dict[str, str]) -> list[Reuse]:
    """`marks` maps a new file's mark to the one that it goes by. It is the source's, so that its tables agree."""
    marked, reuses = MarkedRows(rows), []
    for number, batch in enumerate(batches):
        if not batch.load:
            continue
        own = batch.load.mark
        if batch.namesake and own not in marks:
            earlier = marks.get(batch.namesake.mark, batch.namesake.mark)
            reuses.append(_judged(number, batch.namesake.fate, *marked.shared_with(number, earlier)))
            marks[own] = earlier if reuses[-1].is_correction else own
        # A copy has its original's mark, and so goes where that went.
        if marks.get(own, own) != own:
            marked.take_over(number, marks[own])
    return reuses
