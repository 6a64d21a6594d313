"""A view is tried on the data as it would be, before it is published."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import ChangedView
from pipeline.errors import Invalid
from pipeline.store.candidate import try_view


@check(ChangedView, "block", "the view does not run, which is reported as a wrong definition")
def view_runs(view: ChangedView) -> Iterator[Measure]:
    sql = view.dataset.views[view.name]
    with view.changes.db.blaming(lambda cause: Invalid(f"{sql.place_of(cause)}: the view does not run: {cause}")):
        try_view(view.dataset, view.changes, view.name)
    yield Measure(failed=0, checked=1)
