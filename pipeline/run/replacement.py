"""When a pull has all the children of its parents, so that `replaced_with_parent` may remove the others."""

from collections.abc import Collection

from pipeline.run.plan import Draft, Run
from pipeline.sources.pull import Stream
from pipeline.store.staged.replaced_children import ReplacedChildren
from pipeline.store.table_changes import TableChanges


def is_replaceable(run: Run, name: str) -> bool:
    """Whether a parent's new record replaces rows of this table. A mirror that is pulled whole does not need that."""
    table = run.dataset.tables[name]
    return bool(table.replaced_with) and not (table.write == "mirror" and run.pulls.is_complete(name))


def replaces_children(run: Run, name: str) -> bool:
    keys = {child: table.replaced_with for child, table in run.dataset.tables.items()}
    return any(key and key.parent == name and is_replaceable(run, child) for child, key in keys.items())


def replacement(
    run: Run, draft: Draft, rows: TableChanges, stream: Stream, batches_read: Collection[int]
) -> ReplacedChildren | None:
    """For a table whose records are loaded. None if this pull replaces nothing."""
    table = run.dataset.tables[rows.name]
    if stream.coverage == "skipped" or run.options.replaces_source(table.source) or not is_replaceable(run, rows.name):
        return None
    key = table.replaced_with
    assert key
    fetched = None if key.parent in draft.failed else run.pulls.fetch(key.parent, needs_changed=False)
    if not fetched or not (parents := fetched.stream) or parents.coverage == "skipped":
        return None
    # Of several files or saved pulls, a mirror reads only the last.
    own, theirs = ([(batch.label, batch.saved) for batch in one.batches] for one in (stream, parents))
    if theirs and theirs[0] not in own:
        return None
    has_same_records = table.origin == run.dataset.tables[key.parent].origin
    is_certain = has_same_records or stream.follows_parents or stream.coverage == "complete"
    trusted = batches_read if len(own) > 1 else [0]
    first = own.index(theirs[0]) if theirs else 0
    found = ReplacedChildren(rows, key, first, None if is_certain else trusted, of_bad_too=stream.follows_parents)
    # A database shows its children as they are now, whatever their parent says of its age.
    if run.dataset.tables[key.parent].latest_by and not stream.follows_parents:
        found.drop_outdated()
    return found
