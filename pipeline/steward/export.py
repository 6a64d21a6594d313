"""Any table or view, at any retained version, as a file."""

from contextlib import closing, suppress
from functools import partial
from operator import call
from pathlib import Path

from pipeline import store
from pipeline.definition.loader import dataset_if_valid, load_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.sources.paths import is_among, is_url, public
from pipeline.sources.source import Source
from pipeline.steward.typed_views import typed_view
from pipeline.steward.writers import check_suffix, write_rows, write_tables
from pipeline.store import history
from pipeline.store.contracts import unchanged_views, views_as_of
from pipeline.store.output.extracts import Extract, selected
from pipeline.store.production import FOR_ANALYSTS, Production
from pipeline.store.queries.view_columns import ViewColumn, stand_ins, view_columns
from pipeline.store.shapes import OWN_SHAPES, Shape
from pipeline.values import as_text, plain
from pipeline.wording import suggestion


def export(workspace: Workspace, dataset: str, name: str, target: Path | str, as_of: int | str | None = None) -> int:
    """To a path or a URL. Returns how many rows it wrote."""
    refuse_source(workspace, dataset, str(target))
    if not is_url(str(target)):
        return _export(workspace, dataset, name, Path(target), as_of)
    from pipeline.sources.buckets import uploading

    with uploading(workspace, str(target)) as path:
        return _export(workspace, dataset, name, path, as_of)


def _export(workspace: Workspace, dataset: str, name: str, path: Path, as_of: int | str | None) -> int:
    check_suffix(path)
    with store.reading(workspace, dataset) as db:
        rows, shape = _find(workspace, Production(db), name, as_of)
        if shape.key:
            by_key = {column: shape.columns[column] for column in shape.key}
            with closing(Extract(shape, rows, by_key).read(db)) as tables:
                return write_tables(path, shape.columns, tables)
        # A view's values may be of any type.
        spellings = [as_text if kind == "text" else partial(plain, kind=kind) for kind in shape.columns.values()]
        return write_rows(path, shape.columns, (map(call, spellings, row) for batch in db.read(rows) for row in batch))


def refuse_source(workspace: Workspace, name: str, target: str) -> None:
    def reads(source: Source) -> bool:
        with suppress(Invalid):  # A variable may be set only for the runs.
            return is_among(workspace.root, source.location(workspace), target)
        return False

    dataset = dataset_if_valid(workspace, name)
    for source, settings in dataset.settings.sources.items() if dataset else ():
        if reads(settings):
            raise Invalid(f"The source {source} of {name} reads {public(target)}.", "Export to another place.")


def _find(workspace: Workspace, production: Production, name: str, as_of: int | str | None) -> tuple[str, Shape]:
    """The rows and their shape. That of a view has no key."""
    db, contract, state = production.db, production.contract(), production.state()
    version = None if as_of is None else history.version_at(db, state, as_of)
    history.require_version(db, state, version or state.version)
    tables = [*history.table_names(contract, state), *OWN_SHAPES]

    def past(table: str) -> history.Past:
        if found := history.as_of(db, contract, state, table, version or state.version):
            return found
        raise Invalid(f"The table {table} was dropped before version {version or state.version}.")

    def rows_then(table: str) -> str:
        return selected(past(table).rows, past(table).shape.versioned_columns)

    if name in tables:
        shape = past(name).shape
        return past(name).rows if version else db.published(name), shape
    # What is published can be exported whatever has become of the definition.
    dataset = dataset_if_valid(workspace, db.dataset)
    if version and name in contract.views:
        dataset = dataset or load_dataset(workspace, db.dataset)
        if name not in unchanged_views(dataset, db, contract):
            raise Invalid("The views' files differ from what is published.", "Publish them, or put them back.")
        inputs = contract.tables.keys() & dataset.read_by(dataset.views[name])
        shapes = {table: past(table).shape for table in inputs}
        read = contract.model_copy(update={"tables": contract.tables | shapes})
        rows = views_as_of(dataset, db, read.tables, rows_then, version)(name)
        try:
            db.column_names(rows)
        except db.ERRORS as error:
            problem = f"Today's view {name} does not fit the tables of version {version}: {db.explain(error)}."
            raise Invalid(problem, "Export the tables instead.") from None
    elif not version and db.exists(db.published(name)):
        read, rows = contract, db.published(name)
    else:
        known = [*tables, *contract.views, *([] if version else FOR_ANALYSTS)]
        raise Invalid(f"There is no table or view {name}. {suggestion(name, known)}")
    columns = dict.fromkeys(db.column_names(rows), ViewColumn(None, [], []))
    if dataset and name in unchanged_views(dataset, db, contract):
        columns = view_columns(dataset, name, list(columns), stand_ins(read.tables))
        if not version:  # Only the query itself can be given exact arithmetic.
            rows = views_as_of(dataset, db, read.tables, db.published, state.version)(name)
    view = typed_view(db, read, name, rows, columns)
    return view.rows, view.shape
