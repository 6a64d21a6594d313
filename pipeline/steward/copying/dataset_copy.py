"""Copies all that a store has of a dataset to one that has published nothing of it."""

import filecmp
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from shlex import quote

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset, quoting_for, require_dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid, Refused
from pipeline.secrets import scrub
from pipeline.steward.copying.locations import Location
from pipeline.steward.copying.table_copy import TableCopy
from pipeline.store.contracts import contract_of, unchanged_views
from pipeline.store.damage import Damage
from pipeline.store.database import Database
from pipeline.store.formats import has_journal, has_production
from pipeline.store.hand_edits import find_damage
from pipeline.store.journal import Journal
from pipeline.store.output import transfer
from pipeline.store.production import Production
from pipeline.store.shapes import Contract
from pipeline.wording import listed

# Long enough to get in between two polls of `watch`.
_WAIT_SECONDS = 30


class Copied(BaseModel):
    dataset: str
    # Without any password.
    source: str
    target: str
    version: int
    # How many rows were copied and read back: of each published table, and of all the others together.
    tables: dict[str, int] = {}
    other_rows: int = 0
    saved_files: int = 0
    # What was left behind, and why.
    notes: list[str] = []
    next: str = ""


def copy_dataset(
    workspace: Workspace,
    dataset: str,
    source: Path | str | None,
    target: Path | str | None,
    progress: Callable[[str], None] = lambda activity: None,
) -> Copied:
    require_dataset(workspace, dataset)
    if source is None and target is None:
        raise Invalid("Say where to copy to, or where from.", "Give --to, or --from to restore a backup.")
    origin, goal = Location.named(workspace, source), Location.named(workspace, target)
    if origin.is_same_as(goal):
        raise Invalid(
            f"{goal} is both ends of the copy, and a copy overwrites nothing.",
            "To bring the dataset into the workspace's store, name the old store with --from, as in `--from sqlite`.",
        )
    try:
        with quoting_for(workspace, dataset):
            _require_something_in(origin, dataset)
            with (
                store.creating(goal.workspace, dataset, private=goal.is_backup) as new,
                _snapshot(origin, dataset) as old,
            ):
                copied = Copied(dataset=dataset, source=str(origin), target=str(goal), version=0)
                _fill(workspace, old, new, copied, progress)
    except Failure as failure:
        failure.message = scrub(failure.message)
        if isinstance(failure.advice, Advice):
            failure.advice = failure.advice.in_doctor  # No next run tries again.
        raise failure from None  # A driver's error may have a part of the password.
    copied.next = _next_step(workspace, dataset, goal)
    return copied


def _require_something_in(origin: Location, dataset: str) -> None:
    """Before a writer opens it, which would make its files."""
    with store.connect(origin.workspace, dataset) as db:
        if not has_production(db):
            raise Invalid(f"There is nothing of {dataset} in {origin}.")


@contextmanager
def _snapshot(origin: Location, dataset: str) -> Iterator[Database]:
    """The lock keeps production, the journal and saved files in step. A backup needs none, and may be read-only."""
    place = origin.workspace
    lock = nullcontext() if origin.is_backup else store.connect(place, dataset, write=True, wait=_WAIT_SECONDS)
    with lock, store.connect(place, dataset) as db, db.transaction():
        yield db


def _fill(workspace: Workspace, old: Database, new: Database, copied: Copied, progress: Callable[[str], None]) -> None:
    production = Production(old)
    contract, state = production.contract(), production.state()
    damage = find_damage(old, contract, state)
    _require_whole(old.dataset, damage)
    new.check_access(workspace.settings.readers)
    transfer.prepare(new, contract, tables := transfer.stored_tables(old))
    for table in tables:
        progress(f"copying {table.shape.name}")
        shape = None if table.is_of_journal else contract.tables.get(table.shape.name)
        with new.filling(shape) if shape else nullcontext():
            rows = TableCopy(table, old, new).carry()
        if shape:
            copied.tables[shape.name] = rows
        else:
            copied.other_rows += rows
    copied.version, copied.saved_files = state.version, _carry_files(old, new)
    progress("indexing")
    if old.NAME != new.NAME:
        transfer.respell_keys(new, contract, state)
    # Which records need no cleaning depends on the store, and on what that store has had since.
    for table_state in state.tables.values():
        table_state.known = None
    views = _create_views(workspace, old, new, contract, copied.notes)
    transfer.finish(new, _for_workspace(workspace, contract, views), state, list(damage.tables))
    copied.notes += _left_behind(old, damage, state.version)


def _require_whole(dataset: str, damage: Damage) -> None:
    broken = [name for name, table in damage.tables.items() if table.is_misshapen or table.lacks_history]
    if faults := [*map(damage.describe, broken), *damage.beyond_repair]:
        raise Refused(
            f"Production was edited by hand: {' '.join(faults)}",
            f"Nothing was copied. `lockgate doctor {dataset}` says what to do.",
        )


def _carry_files(old: Database, new: Database) -> int:
    names = old.kept_files() if has_journal(old) else []
    for name in names:
        with old.kept_file(name) as original:
            new.keep_file(name, original)
            with new.kept_file(name) as copy:
                if not filecmp.cmp(original, copy, shallow=False):
                    raise Refused(f"The saved file {name} does not come back as it was.", "Nothing was copied.")
    return len(names)


def _create_views(
    workspace: Workspace, old: Database, new: Database, contract: Contract, notes: list[str]
) -> dict[str, str]:
    """Returns those that the new store has, with their SQL."""
    for until, earlier in Production(old).earlier_contracts(since=0) if old.NAME != new.NAME else ():
        views = earlier.views | _views_for(new, workspace, old, earlier)
        Production(new).keep_contract(earlier.model_copy(update={"views": views}), until)
    views, created = _views_for(new, workspace, old, contract), {}
    for name in contract.views:
        try:
            if name not in views:
                raise Invalid("its definition has changed since it was published")
            if new.TAKES_SLIPS and old.NAME != new.NAME:
                _require_no_slip(load_dataset(workspace, old.dataset), name)
            transfer.create_view(new, name, views[name])
            created[name] = views[name]
        except Invalid as objection:
            notes.append(f"The view {name} is left for the next run to make, and not in {new.NAME} yet: {objection}.")
    return created


def _require_no_slip(dataset: Dataset, view: str) -> None:
    from pipeline.definition.sqlite_slips import first_slip

    if slip := first_slip(dataset, dataset.views[view]):
        raise Invalid(slip.removesuffix("."))


def _views_for(new: Database, workspace: Workspace, old: Database, contract: Contract) -> dict[str, str]:
    """For the other kind of store, from their files. One that was edited since has not been checked, and must wait."""
    if old.NAME == new.NAME or not contract.views:
        return contract.views
    dataset = load_dataset(workspace, old.dataset)
    rendered = contract_of(dataset, new, None).views
    return {name: rendered[name] for name in unchanged_views(dataset, old, contract)}


def _for_workspace(workspace: Workspace, contract: Contract, views: dict[str, str]) -> Contract:
    """With the views that there are, and for the roles that the workspace names now."""
    if not contract.tables:
        return contract  # The first version makes the grants.
    present, settings = contract.tables.keys() | views.keys(), workspace.settings
    changed = {
        "views": views,
        "dictionary": [entry for entry in contract.dictionary if entry.table_name in present],
        "view_columns": [entry for entry in contract.view_columns if entry.table_name in present],
        "readers": settings.readers,
        "masked_readers": settings.masked_readers,
        "said_safe": contract.said_safe if settings.masked_readers else {},
    }
    return contract.model_copy(update=changed)


def _left_behind(old: Database, damage: Damage, version: int) -> Iterator[str]:
    name, journal = old.dataset, Journal(old)
    # A backup has the record of a run that was waiting, but not its change set.
    runs = {run.number: run for run in (*journal.waiting(version), journal.latest_that_counts()) if run}
    for run in (run for run in runs.values() if run.outcome in ("held", "staged") and run.version == version):
        again = (
            f"Repeat its backfill of {run.backfill} there."
            if run.backfill
            else "The next run there makes and checks them again, from the sources and from what was saved of them."
        )
        yield f"Run {run.run} was {run.outcome}, and its changes cannot be published in the copy. {again}"
    if damage.tables:
        yield f"Copied with what was edited by hand: {listed([*damage.tables])}. `lockgate doctor {name}` says more."
    if theirs := old.others_objects():
        yield f"Not copied, as Lockgate did not make them: {listed(theirs)}."


def _next_step(workspace: Workspace, dataset: str, goal: Location) -> str:
    if goal.is_backup:
        return f"To restore it, type `lockgate copy {dataset} --from {quote(str(goal))}`."
    if goal.workspace.root != workspace.root:
        return f"That workspace goes on from here with `lockgate -C {quote(str(goal))} run {dataset}`."
    if goal.workspace.database == workspace.database:
        return f"Go on with `lockgate run {dataset}`."
    setting = "LOCKGATE_DATABASE" if workspace.environment.get("LOCKGATE_DATABASE") else "database in lockgate.yml"
    value = "sqlite" if goal.workspace.database == "sqlite" else "that URL"
    others = [name for name in workspace.defined_datasets if name != dataset]
    first = f"copy {listed(others)} too, " if others else ""
    return f"Runs still use the old store. To switch, {first}set {setting} to {value}, and type `lockgate run`."
