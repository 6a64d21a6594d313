"""Shows a settled table to the learned checks, and notes what it will teach if it is published."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from pipeline.checks.learned import erosion, volume
from pipeline.checks.phases import Learned, ReviewedPull, TableResult
from pipeline.checks.thresholds import deletion_limit
from pipeline.learning import whole_pull
from pipeline.learning.column_values import Values
from pipeline.learning.observations import Anomaly, Columns, Field
from pipeline.learning.pictures import figures_of
from pipeline.learning.pull_review import PullReview
from pipeline.profiles import ColumnFigures, Norm, Profile
from pipeline.run.definition_edits import weigh_edits
from pipeline.run.plan import Draft, Run
from pipeline.run.sampler import PULLS_LEARNED, Sampler
from pipeline.store.staged.row_samples import RowSamples
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.store.table_changes import TableChanges

_ROWS_OF_A_MODEL = 200


def _fields(run: Run, name: str) -> list[Field]:
    table, shape = run.dataset.tables[name], run.changes.shape(name)
    return [
        Field(
            column,
            shape.columns[column],
            definition,
            is_key=column in table.key,
            is_identifier=column in table.key or column in table.referring_columns,
            is_sensitive=column in table.sensitive,
        )
        for column, definition in run.dataset.column_fingerprints(name).items()
    ]


def _pooled(fields: Sequence[Field], samples: Sequence[Columns]) -> Iterable[Values]:
    return (Values(field, [cell for sample in samples for cell in sample.get(field.name, ())]) for field in fields)


def _figures(columns: Iterable[Values]) -> dict[str, ColumnFigures]:
    return {values.field.name: figures_of(values) for values in columns if values.cells}


def _with_profile(draft: Draft, name: str, profile: Profile) -> Draft:
    return replace(draft, lessons={**draft.lessons, name: profile})


def profile_model(run: Run, draft: Draft, rows: TableChanges) -> Draft:
    """A model is not judged: what it does follows from its inputs, which are, or from an edit."""
    fields = _fields(run, rows.name)
    sample = RowSamples(rows, [field.name for field in fields]).first_changed(_ROWS_OF_A_MODEL)
    figures = _figures(_pooled(fields, [sample]))
    return _with_profile(draft, rows.name, Profile(figures=figures)) if figures else draft


def judge_by_the_past(run: Run, draft: Draft, result: TableResult, *, has_more: bool) -> Draft:
    name, reading = result.name, result.reading
    assert reading
    # A whole export that is cut short changes nothing in a table that never deletes, but is still worth a word.
    has_changed = result.counts.changed or (result.deleted and result.deleted.rows)
    if not has_changed and (reading.stream.coverage != "complete" or result.table.write == "mirror"):
        return draft
    fields = _fields(run, name)
    sampler = Sampler(result, fields)
    norm = StoredProfiles(run.changes.db).norm(name) or _from_published(run, result, fields, sampler)
    emptied = weigh_edits(run, result, fields, norm)
    is_ordinary = not (run.options.backfill or run.options.continuing or has_more)
    deletions = deletion_limit.setting(run.dataset, name)
    is_cut = not deletions.tolerates(sampler.deleted, result.covered) or not reading.records
    judges_deletions = is_ordinary and result.deleted is not None and deletions.severity != "off"
    pulls = sampler.pulls(
        norm,
        run.now,
        is_ordinary=is_ordinary,
        is_backfill=bool(run.options.backfill),
        with_deletions=judges_deletions and not is_cut,
    )
    reviews = [PullReview(fields, pull, norm, volume.setting(run.dataset, name).share or 0) for pull in pulls.values()]

    taught, shrinking = _taught(norm, reviews), None
    if is_edited := any(review.edited for review in reviews):
        taught.edited_in = run.changes.version
    if judges_deletions:
        shrinking, taught = _erosion(run, result, taught, sampler.deleted)
    if result.before.rows:
        reviewed = [
            ReviewedPull(review, sampler.file(number), reading.new[number])
            for number, review in zip(pulls, reviews, strict=True)
        ]
        shrinking = None if is_cut or is_edited else shrinking
        run.gate.judge(Learned(run.dataset, name, reviewed, shrinking, is_cut, cache(sampler.published), emptied))
    latest = [sample for pull in list(pulls.values())[-PULLS_LEARNED:] for sample in (pull.new, pull.after)]
    is_reviewed = len(reviews) == 1 and not reviews[0].pull.after
    figures = _figures(reviews[0].values.values() if is_reviewed else _pooled(fields, latest))
    return _with_profile(draft, name, Profile(figures=figures, norm=taught))


def _taught(norm: Norm, reviews: Sequence[PullReview]) -> Norm:
    """Of a long backlog, the latest pulls teach enough, together with those that a steward had to approve."""
    for place, review in enumerate(reviews):
        if review.anomalies or place >= len(reviews) - PULLS_LEARNED:
            norm = review.teach(norm)
    return norm


def _erosion(run: Run, result: TableResult, norm: Norm, deleted: int) -> tuple[Anomaly | None, Norm]:
    """Several runs together may always delete half as much again as `deletion_limit` allows to one."""
    own, single = (check.setting(run.dataset, result.name) for check in (erosion, deletion_limit))
    before = result.before.rows
    return whole_pull.erosion(
        norm,
        before,
        before + result.counts.inserted - deleted,
        lambda lost, of: own.tolerates(lost, of) or single.tolerates(round(lost / 1.5), of),
    )


def _from_published(run: Run, result: TableResult, fields: Sequence[Field], sampler: Sampler) -> Norm:
    """For a table that has rows and no norm. What an edited definition would make of them is not known."""
    norm = Norm()
    if result.before.rows and not run.is_redefined(result.name):
        for pull in sampler.earlier_pulls():
            norm = PullReview(fields, pull, norm).teach(norm)
    return norm
