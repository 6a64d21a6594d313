"""Shows a settled table to the learned checks, and notes what it will teach if it is published."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from pipeline.checks.learned import erosion, volume
from pipeline.checks.phases import Learned, Reading, ReviewedPull, TableResult
from pipeline.checks.thresholds import deletion_limit
from pipeline.learning import whole_pull
from pipeline.learning.observations import Columns, Field, PullSample
from pipeline.learning.pictures import figures_of
from pipeline.learning.review import Review
from pipeline.learning.traits import Values
from pipeline.profiles import ColumnFigures, Norm, Profile
from pipeline.run.plan import Draft, Run
from pipeline.store.row_samples import RowSamples
from pipeline.store.selections import INSERTED, UPDATED
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.store.table_changes import TableChanges

# A sample has at most so many rows, and fewer if the table is wide or the run has many pulls.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1000, 100, 12_000
_PULLS_LEARNED = 12


def _fields(run: Run, name: str) -> list[Field]:
    table, shape = run.dataset.tables[name], run.changes.shape(name)
    return [
        Field(
            column,
            shape.columns[column],
            definition,
            is_key=column in table.key,
            is_identifier=column in table.key or column in table.references,
            is_sensitive=column in table.sensitive,
        )
        for column, definition in run.dataset.column_fingerprints(name).items()
    ]


def _figures(fields: Sequence[Field], samples: Sequence[Columns]) -> dict[str, ColumnFigures]:
    columns = (Values(field, [cell for sample in samples for cell in sample.get(field.name, ())]) for field in fields)
    return {values.field.name: figures_of(values) for values in columns if values.cells}


def _with_profile(draft: Draft, name: str, profile: Profile) -> Draft:
    return replace(draft, lessons={**draft.lessons, name: profile})


def profile_model(run: Run, draft: Draft, rows: TableChanges) -> Draft:
    """A model is not judged: what it does follows from its inputs, which are, or from an edit."""
    fields = _fields(run, rows.name)
    figures = _figures(fields, [RowSamples(rows, [field.name for field in fields]).first_changed(2 * _FEWEST_ROWS)])
    return _with_profile(draft, rows.name, Profile(figures=figures)) if figures else draft


def judge_by_the_past(run: Run, draft: Draft, result: TableResult, *, has_more: bool) -> Draft:
    name, reading, counts = result.name, result.reading, result.counts
    assert reading
    if not counts.changed and (reading.stream.coverage != "complete" or result.table.write == "mirror"):
        return draft
    fields = _fields(run, name)
    samples = RowSamples(result.rows, [field.name for field in fields])
    size = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(fields)))
    norm = StoredProfiles(run.changes.db).norm(name) or _from_published(run, result, fields, samples, size)
    is_ordinary = not (run.options.backfill or run.options.continuing or has_more)
    pulls = _sample_pulls(run, result, reading, samples, size, norm, is_ordinary=is_ordinary)
    tolerance = volume.setting(run.dataset, name).share or 0
    reviews = {number: Review(fields, pull, norm, tolerance) for number, pull in pulls.items()}

    taught, shrinking, batches = norm, None, reading.stream.batches
    for place, review in enumerate(reviews.values()):
        if review.anomalies or place >= len(reviews) - _PULLS_LEARNED:
            taught = review.teach(taught)
    if is_edited := any(review.edited for review in reviews.values()):
        taught.edited_in = run.changes.version
    deleted, limit = result.deleted.rows if result.deleted else 0, deletion_limit.setting(run.dataset, name)
    if is_ordinary and result.deleted is not None and limit.severity != "off":
        allowed = max(erosion.setting(run.dataset, name).share or 0, 1.5 * (limit.share or 0))
        before = result.before.rows
        shrinking, taught = whole_pull.erosion(taught, before, before + counts.inserted - deleted, allowed)
    is_cut = not limit.tolerates(deleted, result.covered) or not reading.records
    reviewed = [
        ReviewedPull(review, batches[number] if number < len(batches) else None, reading.new[number])
        for number, review in reviews.items()
    ]
    published = cache(partial(samples.some_published, size))
    if result.before.rows:
        run.gate.judge(
            Learned(run.dataset, name, reviewed, None if is_cut or is_edited else shrinking, is_cut, published)
        )
    latest = list(pulls.values())[-_PULLS_LEARNED:]
    figures = _figures(fields, [sample for pull in latest for sample in (pull.new, pull.after)])
    return _with_profile(draft, name, Profile(figures=figures, norm=taught))


def _from_published(run: Run, result: TableResult, fields: Sequence[Field], samples: RowSamples, size: int) -> Norm:
    """For a table that has rows and no norm. What an edited definition would make of them is not known."""
    norm = Norm()
    if result.before.rows and not run.is_redefined(result.name):
        for sample in samples.published_by_version(size, _PULLS_LEARNED):
            norm = Review(fields, PullSample(new=sample), norm).teach(norm)
    return norm


def _sample_pulls(
    run: Run, result: TableResult, reading: Reading, samples: RowSamples, size: int, norm: Norm, *, is_ordinary: bool
) -> dict[int, PullSample]:
    """Each file or saved pull by itself, so that good ones cannot hide a bad one."""
    stream, counts = reading.stream, result.counts
    if len(stream.batches) > 1:
        inserted, updated = result.rows.count_by_batch(INSERTED), result.rows.count_by_batch(UPDATED)
        sizes = {number: reading.loaded.get(number, 0) for number in range(len(stream.batches))}
        if result.table.write == "mirror" or not result.before.rows:
            sizes = dict([entry for entry in sizes.items() if entry[1]][-_PULLS_LEARNED:])
        matched = {n: rows - inserted.get(n, 0) - reading.new[n] for n, rows in sizes.items()}
        size = max(_FEWEST_ROWS, min(size, 4 * size // (len(sizes) or 1)))
    else:
        inserted, updated, matched = {0: counts.inserted}, {0: counts.updated}, {0: counts.updated + counts.unchanged}
        sizes = {0: counts.read - counts.filtered}
    new = samples.new({n: rows for n, rows in inserted.items() if rows and n in sizes}, size)
    # Rows from before an edit differ by that edit, whenever they are read again.
    since = norm.edited_in if result.before.outdated else 0
    pairs = samples.updated({n: rows for n, rows in updated.items() if rows and n in sizes}, size, since)
    version, replaced, returned, reverting = samples.reverts() if pairs else (0, 0, 0, 0)
    is_cursor = stream.coverage != "complete" and not stream.batches and not stream.live
    pulls = {}
    for number, rows in sizes.items():
        file = stream.batches[number] if number < len(stream.batches) else None
        # A file that is late, or corrects another, need not be like the latest.
        is_in_turn = is_ordinary and not (file and (file.behind or file.copy_of))
        before, after = pairs.get(number, ({}, {}))
        pulls[number] = PullSample(
            new=new.get(number, {}),
            before=before,
            after=after,
            rows=rows,
            inserted=inserted.get(number, 0),
            updated=updated.get(number, 0),
            matched=max(matched[number], updated.get(number, 0)),
            reverts=(version, replaced, returned) if number == reverting else (0, 0, 0),
            series=stream.coverage if is_in_turn else None,
            pulled_at=run.now if is_cursor else None,
        )
    return pulls
