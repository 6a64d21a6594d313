"""Files that arrive out of turn, for a second time, or under a name that another had."""

from collections.abc import Iterator, Sequence

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import TableResult
from pipeline.sources.pull import Batch
from pipeline.store.selections import BAD, CHANGED, UPDATED, in_batch
from pipeline.wording import count


def _files(result: TableResult) -> Sequence[Batch]:
    return result.reading.stream.batches if result.reading else ()


@check(
    TableResult,
    "hold",
    "a file that is older than a loaded one would update rows, or change a mirror",
    "Approve if its values are the right ones. Otherwise take it out of the folder, and reject.",
    is_tunable=True,
)
def late_file(result: TableResult) -> Iterator[Measure]:
    for number, file in enumerate(_files(result)):
        if file.behind and result.table.write != "append":
            # A row that is set aside may be released later, and would then update its key unasked.
            own = in_batch(number) & (UPDATED | BAD & result.rows.published_key)
            changed = result.rows.sample(CHANGED | own if result.table.write == "mirror" else own)
            yield Measure(
                f"{file.label} is older than {file.behind}, which is already loaded, and would change"
                f" {count(changed.rows)}.",
                changed.rows,
                result.rows.count(),
                subject=file.label,
                rows=changed.rows,
                examples=result.examples(changed),
                signature=changed.signature,
                pulls=[file.saved],
            )


@check(TableResult, "warn", "a table without a key gets a file with the same bytes as a loaded one", is_tunable=True)
def repeated_file(result: TableResult) -> Iterator[Measure]:
    if not result.table.is_keyless or result.table.write == "mirror":
        return
    for file in _files(result):
        if file.copy_of:
            message = f"{file.label} has the very same content as {file.copy_of}, so its rows are loaded only once."
            yield Measure(message, checked=1, subject=file.label)


@check(TableResult, "hold", "in a table without a key, a file could be new or a correction", is_tunable=True)
def reused_name(result: TableResult) -> Iterator[Measure]:
    if not result.reading:
        return
    for reuse in result.reading.reuses:
        file = _files(result)[reuse.batch]
        if reuse.is_correction:
            effect = "replaces them"
            advice = "If it is a new file, reject the run and give the file a name of its own."
        else:
            effect = "adds its rows to them"
            advice = "If it is a correction, reject the run and copy its content into the file that was loaded."
        likeness = f", and most of them but for {', '.join(reuse.differs_in)}" if reuse.differs_in else ""
        yield Measure(
            f"{file.label} may be a new file or a correction: it has {reuse.shared:,} of the"
            f" {count(reuse.earlier_rows)} of the earlier file{likeness}. Approving {effect}.",
            failed=int(not reuse.is_sure),
            checked=1,
            subject=file.label,
            advice=advice,
            pulls=[file.saved],
        )
