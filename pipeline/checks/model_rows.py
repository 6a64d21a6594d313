"""A bad row from a model is the model's fault, so it blocks."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import TableResult
from pipeline.store.selections import BAD, with_cause
from pipeline.wording import count


@check(TableResult, "block", "a model gives a row that would be quarantined if it came from a source")
def model_rows(result: TableResult) -> Iterator[Measure]:
    if result.reading:
        return
    if not result.counts.quarantined:
        yield Measure(failed=0, checked=result.counts.read)
        return
    for cause in result.rows.causes():
        bad = result.rows.sample(BAD & with_cause(cause))
        yield Measure(
            f"The model gives bad rows: {cause.summary} ({count(bad.rows)})",
            bad.rows,
            result.counts.read,
            subject=cause.summary,
            column=cause.column,
            rows=bad.rows,
            examples=result.examples(bad, cause.columns if cause.check == "reference" else ()),
            advice=f"Ask the dataset's author to correct {result.dataset.models[result.name].name}.",
        )
