"""Files that arrive out of turn, or for a second time."""

from collections.abc import Sequence

from pipeline.checks.gate import Gate
from pipeline.sources.pull import Batch
from pipeline.store.staged import StagedTable
from pipeline.wording import count


def judge_late_files(gate: Gate, rows: StagedTable, batches: Sequence[Batch]) -> None:
    """One that only adds rows does no harm, unless it is a snapshot."""
    table = gate.dataset.tables[rows.name]
    for number, batch in enumerate(batches):
        if batch.copy_of and table.is_keyless and table.write != "mirror":
            message = f"{batch.label} has the very same content as {batch.copy_of}, so its rows are loaded only once."
            gate.judge("repeated_file", rows.name, failed=1, checked=1, subject=batch.label, message=message)
        if not batch.behind:
            continue
        own = f"_op = 'u' AND coalesce(_batch, 0) = {number}"
        changed = rows.select("_op IN ('i', 'u', 'd')" if table.write == "mirror" else own)
        gate.judge(
            "late_file",
            rows.name,
            failed=changed.count,
            checked=rows.count(),
            subject=batch.label,
            rows=changed.count,
            message=f"{batch.label} is older than {batch.behind}, which is already loaded, and would change"
            f" {count(changed.count)}.",
            examples=[gate.example(rows.name, row) for row in changed.examples],
            signature=changed.signature,
            advice="Approve if its values are the right ones. Otherwise take it out of the folder, and reject.",
            pulls=[batch.saved],
        )
