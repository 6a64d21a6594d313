"""A table without a key that a drop folder feeds: each file has rows of its own, whose keys start with its mark.

When a name comes again with other content, that is either a correction, which replaces the earlier rows, or a new file.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.checks.gate import Gate
from pipeline.sources.pull import Batch, Namesake
from pipeline.store.marked_rows import MarkedRows
from pipeline.wording import count


class Verdict(NamedTuple):
    is_correction: bool
    is_sure: bool


def _verdict(earlier: Namesake, shared: int, rows: int) -> Verdict:
    """By what became of the earlier file, and by how many of its rows the later one has too."""
    most, few = 3 * shared >= 2 * rows, 3 * shared <= rows
    if not rows:
        return Verdict(is_correction=earlier.fate != "moved away", is_sure=True)
    match earlier.fate:
        case "rewritten":
            return Verdict(is_correction=True, is_sure=shared > 0)
        case "replaced":
            return Verdict(is_correction=most, is_sure=most or few)
        case "moved away":
            return Verdict(is_correction=most, is_sure=not most)


def settle_namesakes(gate: Gate, rows: MarkedRows, batches: Sequence[Batch], marks: dict[str, str]) -> None:
    """`marks` maps a new file's mark to the one that it goes by. It is the source's, so that its tables agree."""
    for number, batch in enumerate(batches):
        if not batch.load or not batch.namesake:
            continue
        own, earlier = batch.load.mark, marks.get(batch.namesake.mark, batch.namesake.mark)
        if own not in marks:
            shared, total = rows.shared_with(number, earlier)
            verdict = _verdict(batch.namesake, shared, total)
            marks[own] = earlier if verdict.is_correction else own
            effect = "replaces them" if verdict.is_correction else "adds its rows to them"
            gate.judge(
                "reused_name",
                rows.name,
                failed=int(not verdict.is_sure),
                checked=1,
                subject=batch.label,
                message=f"{batch.label} may be a new file or a correction: it has {shared:,} of the {count(total)} that"
                f" were loaded under that name. Approving {effect}.",
                advice="If it is a new file, reject the run and give the file a name of its own."
                if verdict.is_correction
                else "If it is a correction, reject the run and copy its content into the file that was loaded.",
                pulls=[batch.saved],
            )
        if marks[own] != own:
            rows.take_over(number, marks[own])
