"""A table without a key that a drop folder feeds: each file has rows of its own, whose keys start with its mark.

When a name comes again with other content, that is either a correction, which replaces the earlier rows, or a new file.
"""

from collections.abc import Sequence

from pipeline.checks.phases import Reuse
from pipeline.sources.pull import Batch, Fate
from pipeline.store.shapes import Shape
from pipeline.store.staged.marked_rows import MarkedRows
from pipeline.store.table_changes import TableChanges
from pipeline.values import TIMES

# A new file may happen to begin with all the rows of a shorter one.
_BEYOND_CHANCE = 4


def _is_most(shared: int, rows: int) -> bool:
    return 3 * shared >= 2 * rows


def _judged(batch: int, fate: Fate, shared: int, rows: int) -> Reuse:
    """By what became of the earlier file, and by how many of its rows the later one has too."""
    most, few = _is_most(shared, rows), 3 * shared <= rows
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


def _columns_corrected(marked: MarkedRows, shape: Shape, reuse: Reuse, mark: str) -> tuple[str, ...]:
    """A correction may touch every row. Then a few columns differ, and the others still name the same rows."""
    rows, differing = reuse.earlier_rows, []
    for name in sorted(shape.compared, key=lambda name: shape.columns[name] not in TIMES):
        if not _is_most(marked.shared_with(reuse.batch, mark, name)[0], rows):
            differing.append(name)
            if shape.columns[name] in TIMES or 2 * len(differing) > len(shape.compared):
                return ()
    others = [name for name in shape.compared if name not in differing]
    return tuple(differing) if _is_most(marked.told_apart_and_shared(reuse.batch, mark, others), rows) else ()


def settle_namesakes(rows: TableChanges, batches: Sequence[Batch], marks: dict[str, str]) -> list[Reuse]:
    """`marks` maps a new file's mark to the one that it goes by. It is the source's, so that its tables agree."""
    marked, reuses = MarkedRows(rows), []
    for number, batch in enumerate(batches):
        if not batch.load:
            continue
        own = batch.load.mark
        if batch.namesake and own not in marks:
            earlier = marks.get(batch.namesake.mark, batch.namesake.mark)
            reuse = _judged(number, batch.namesake.fate, *marked.shared_with(number, earlier))
            may_be_corrected = not reuse.is_correction and reuse.earlier_rows >= _BEYOND_CHANCE
            if may_be_corrected and (columns := _columns_corrected(marked, rows.shape, reuse, earlier)):
                reuse = reuse._replace(is_correction=True, is_sure=False, differs_in=columns)
            reuses.append(reuse)
            marks[own] = earlier if reuse.is_correction else own
        # A copy has its original's mark, and so goes where that went.
        if marks.get(own, own) != own:
            marked.take_over(number, marks[own])
    return reuses
