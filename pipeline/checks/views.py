"""A view is tried on the data as it would be, before it is published."""

from collections.abc import Iterator

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import ChangedView
from pipeline.errors import Invalid
from pipeline.store.candidate import try_view


@check(ChangedView, "block", "the view does not run, which is reported as a wrong definition")
def view_runs(view: ChangedView) -> Iterator[Measure]:
    dataset, file = view.dataset, view.dataset.views[view.name].name
    with view.changes.db.blaming(lambda cause: Invalid(f"{file}: the view does not run: {cause}")):
        columns = try_view(dataset, view.changes, view.name)
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise Invalid(f"{file}: the view has two columns named {repeated[0]}")
    for column in dataset.settings.views[view.name].columns.keys() - columns:
        raise Invalid(f"{dataset.file} describes {view.name}.{column}, which the view does not have.")
    yield Measure(failed=0, checked=1)
