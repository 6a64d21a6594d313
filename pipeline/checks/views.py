"""A view is tried on the data as it would be, before it is published."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import ChangedView, ViewRows
from pipeline.errors import Invalid
from pipeline.store.queries.view_trials import is_misled_by_floats, try_view


def _blaming(view: ChangedView | ViewRows) -> AbstractContextManager[None]:
    sql = view.dataset.views[view.name]
    return view.changes.db.blaming(lambda cause: Invalid(f"{sql.place_of(cause)}: the view does not run: {cause}"))


@check(ChangedView, "block", "the view does not run, which is reported as a wrong definition")
def view_runs(view: ChangedView) -> Iterator[Measure]:
    with _blaming(view):
        try_view(view.dataset, view.changes, view.name)
    yield Measure(failed=0, checked=1)


@check(
    ViewRows,
    "block",
    "on SQLite, the view gives a wrong result because it computes decimals in floats",
    "Put the macro round() around each sum or product that it compares, or make it a model. Models compute exactly.",
    is_tunable=True,
)
def inexact_view(view: ViewRows) -> Iterator[Measure]:
    sql = view.dataset.views[view.name]
    with _blaming(view):
        if is_misled_by_floats(view.dataset, view.changes, view.name):
            yield Measure(
                f"{sql.name} would give analysts a wrong result. It decides by a decimal that it computes,"
                " and SQLite computes a view in floats, where 0.1 + 0.2 is not 0.3."
            )
