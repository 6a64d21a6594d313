"""`export` without a table."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path, PurePosixPath

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.sources.paths import as_local, is_on_the_web, is_url, public
from pipeline.steward.dataset_export import destinations
from pipeline.steward.dataset_export.data_package import DESCRIPTOR, MARK, write_package
from pipeline.steward.dataset_export.edition import Edition, Editor
from pipeline.steward.export import refuse_source
from pipeline.store import history
from pipeline.store.database import Database
from pipeline.store.production import Production

_DATABASE_ENDINGS = (".db", ".sqlite", ".sqlite3")
_METADATA_ENDING = ".metadata.json"
# Returns the number of rows of each table.
_Writer = Callable[[Database, Edition], dict[str, int]]


@dataclass(frozen=True)
class Export:
    dataset: str
    version: int
    file: str
    # The file with the descriptions.
    metadata: str
    # The number of rows of each table and view.
    tables: dict[str, int]
    # The sensitive columns of each.
    left_out: dict[str, list[str]]
    notes: list[str]


def export_dataset(
    workspace: Workspace, dataset: str, target: str, as_of: int | str | date | None = None, *, reveal: bool = False
) -> Export:
    """To a SQLite file if the name ends like one, and otherwise to a folder."""
    target = as_local(target)
    shown = public(target)
    ending = "" if target.endswith("/") else PurePosixPath(shown).suffix
    is_database = ending.lower() in _DATABASE_ENDINGS
    if not is_database and (is_url(target) or (ending[1:2].isalpha() and not Path(target).is_dir())):
        raise Invalid(
            f"A whole dataset cannot be written to {shown}.",
            "Name a .db file, or a folder on this machine. For a .csv, .jsonl or .parquet file, name a table too.",
        )
    metadata = shown.removesuffix(ending) + _METADATA_ENDING if is_database else str(Path(target, DESCRIPTOR))
    writing = _database(workspace, dataset, target, ending) if is_database else _folder(workspace, dataset, target)
    with writing as write, store.reading(workspace, dataset) as db:
        production = Production(db)
        state = production.state()
        version = history.version_at(db, state, (state.version or 1) if as_of is None else as_of)
        edition = Editor(workspace, production, version, reveal=reveal).edition(needs_whole_references=not is_database)
        totals = write(db, edition)
    return Export(dataset, version, shown, metadata, totals, edition.left_out, edition.notes)


@contextmanager
def _folder(workspace: Workspace, dataset: str, target: str) -> Iterator[_Writer]:
    path = Path(target).resolve()
    refuse_source(workspace, dataset, str(path / f"{dataset}.csv"))
    destinations.check_place(workspace, path)
    destinations.check_folder(path)
    with destinations.drafting(path) as draft:
        draft.mkdir()
        yield partial(write_package, draft)


@contextmanager
def _database(workspace: Workspace, dataset: str, target: str, ending: str) -> Iterator[_Writer]:
    beside = _METADATA_ENDING.join(target.rsplit(ending, 1))
    for written in (target, beside):
        refuse_source(workspace, dataset, written)
    if is_url(target):
        from pipeline.sources.buckets import uploading

        if not is_on_the_web(target):  # Which `uploading` refuses.
            destinations.check_bucket(workspace, target)
        drafts = uploading(workspace, target), uploading(workspace, beside)
    else:
        paths = Path(target).resolve(), Path(beside).resolve()
        for path in paths:
            destinations.check_place(workspace, path)
        destinations.check_database(*paths)
        drafts = destinations.drafting(paths[0]), destinations.drafting(paths[1])
    with drafts[1] as metadata, drafts[0] as database:
        yield partial(_write_database, database, metadata)


def _write_database(path: Path, metadata: Path, db: Database, edition: Edition) -> dict[str, int]:
    def described(name: str, columns: Iterable[str]) -> dict[str, object]:
        texts = {column: text for column in columns if (text := edition.descriptions.get((name, column)))}
        return {"description": edition.descriptions.get((name, ""), ""), "columns": texts}

    about = edition.about
    tables = {name: described(name, extract.shape.columns) for name, extract in edition.extracts.items()}
    for_datasette = {
        "title": about.title or edition.dataset,
        "description": about.description,
        **({"license": about.license.name, "license_url": about.license.url} if about.license else {}),
        MARK: {"version": edition.version},
        "databases": {metadata.name.removesuffix(_METADATA_ENDING): {"tables": tables}},
    }
    metadata.write_text(json.dumps(for_datasette, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    return store.write_sqlite_file(db, path, edition.extracts, int.from_bytes(destinations.APPLICATION_ID))
