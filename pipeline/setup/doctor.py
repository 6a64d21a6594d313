"""`lockgate doctor`: would a run get going? It publishes nothing."""

import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Literal

from pydantic import BaseModel

from pipeline import store
from pipeline.checks.gate import Gate
from pipeline.checks.phases import Opened, SourceColumns
from pipeline.dashboard.panels import has_dashboard, load_dashboard
from pipeline.dashboard.queries import answer_dashboard
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset, quoting_for
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid, Refused
from pipeline.exit_codes import INVALID
from pipeline.quoting import quoted_os_error, quoting_if
from pipeline.secrets import MASK, scrub
from pipeline.sources.pull import UNREADABLE, Request
from pipeline.store.contracts import contract_of
from pipeline.store.footprint import names_needed, objects_of
from pipeline.store.hand_edits import find_damage
from pipeline.store.journal import JOURNAL_TABLES
from pipeline.store.ownership import DatabaseObject
from pipeline.store.production import PRODUCTION_TABLES, Production
from pipeline.store.shapes import OWN_SHAPES
from pipeline.store.state import State, TableState
from pipeline.values import NOTES, Row, utc_now
from pipeline.wording import count

_EMPTY = "ready; nothing is published yet"


class Diagnosis(BaseModel):
    dataset: str | None
    subject: str
    result: Literal["ok", "warn", "problem"]
    message: str
    exit_code: int = 0


def _examine(dataset: str | None, subject: str, look: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(dataset=dataset, subject=subject, result="ok", message=scrub(look()))
    except (Failure, OSError) as error:
        failure = error if isinstance(error, Failure) else Failure(str(error))
    advice = failure.advice.in_doctor if isinstance(failure.advice, Advice) else failure.advice
    message = scrub(f"{failure} {advice}".strip())
    return Diagnosis(dataset=dataset, subject=subject, result="problem", message=message, exit_code=failure.exit_code)


def doctor(workspace: Workspace, datasets: Sequence[str]) -> Iterator[Diagnosis]:
    secrets_file = workspace.root / ".env"
    if secrets_file.exists() and secrets_file.stat().st_mode & stat.S_IROTH:
        yield Diagnosis(
            dataset=None, subject="secrets", result="warn", message="Anyone can read .env. Run `chmod 600 .env`."
        )
    if workspace.settings.notify:
        yield _examine(None, "notify", lambda: _addresses(workspace))
    for name in datasets:
        yield from _dataset(workspace, name)


def _addresses(workspace: Workspace) -> str:
    from pipeline.report.notifications import sender_for

    for number, address in enumerate(workspace.settings.notify, 1):
        if sender_for(workspace.expand(address)) is None:
            raise Invalid(f"Address {number} under notify in lockgate.yml is not one that Apprise knows.")
    return f"{count(len(workspace.settings.notify), 'well-formed URL')}; nothing was sent"


def _dataset(workspace: Workspace, name: str) -> Iterator[Diagnosis]:
    yield (definitions := _examine(name, "definitions", lambda: _definitions(load_dataset(workspace, name))))
    if definitions.result != "ok":
        return
    dataset = load_dataset(workspace, name)
    if dataset.suites:
        yield _examine(name, "suites", lambda: _suites(dataset))
    yield (database := _examine(name, "database", lambda: _database(workspace, dataset)))
    if database.result == "ok" and database.message != _EMPTY:
        yield _examine(name, "production", lambda: _production(workspace, name))
    if dataset.sql_files:
        yield from _sql(workspace, dataset)
    for source in dataset.sources_in_use:
        yield _examine(name, f"source {source}", partial(_source, workspace, dataset, source, database.result == "ok"))
    if database.result == "ok" and has_dashboard(workspace, name):
        yield _examine(name, "dashboard", lambda: _dashboard(workspace, name))
    written = "".join(source.model_dump_json(exclude={"description"}) for source in dataset.settings.sources.values())
    if MASK in scrub(re.sub(r"\$\{\w+(:-)?\}", "", written)):
        message = f"{dataset.file} has a secret in plain text. Move it to .env, and write ${{NAME}} in its place."
        yield Diagnosis(dataset=name, subject="secrets", result="warn", message=message)


def _sql(workspace: Workspace, dataset: Dataset) -> list[Diagnosis]:
    from pipeline.setup.sql_diagnosis import examine_sql

    db = None
    # No row is read, so the database's words can quote none.
    with quoting_if(lambda: True), ExitStack() as opened:
        with suppress(Failure, OSError):  # That is told under `database`.
            db = opened.enter_context(store.connect(workspace, dataset.name))
        remarks, tried_on = list(examine_sql(dataset, db)), db.NAME if db else "SQLite, in place of the database"
    said = partial(Diagnosis, dataset=dataset.name, subject="sql")
    found = [said(result=result, message=text, exit_code=INVALID * (result == "problem")) for result, text in remarks]
    return found or [said(result="ok", message=f"{count(len(dataset.sql_files), 'file')} compiled on {tried_on}")]


def _definitions(dataset: Dataset) -> str:
    functions = [table.clean for table in dataset.tables.values()]
    functions += [function for source in dataset.settings.sources.values() for function in source.functions.values()]
    for function in filter(None, functions):
        dataset.code.function(function)
    return f"{count(len(dataset.tables), 'table')} and {count(len(dataset.views), 'view')}"


def _suites(dataset: Dataset) -> str:
    from pipeline.rows.expectations import check_arguments

    for table, rules in dataset.suites.items():
        check_arguments(rules, dataset.tables[table])
    return count(sum(map(len, dataset.suites.values())), "expectation")


def _database(workspace: Workspace, dataset: Dataset) -> str:
    with store.reading(workspace, dataset.name) as db:
        production = Production(db)
        version = production.state().version
        db.check_access(workspace.settings.readers)
        bookkeeping = [*map(db.published, PRODUCTION_TABLES), *map(db.journal, [*JOURNAL_TABLES, "saved_files"])]
        contract = contract_of(dataset, db, workspace.settings)
        db.check_masked_readers(contract, is_granted=contract.masked_readers == production.contract().masked_readers)
        db.inventory.require_free(
            [
                *(DatabaseObject("table", table) for table in bookkeeping),
                *(found for shape in OWN_SHAPES.values() for found in objects_of(db, shape)),
                *names_needed(db, production.contract(), contract, version + 1),
            ]
        )
    return f"at version {version}" if version else _EMPTY


def _production(workspace: Workspace, name: str) -> str:
    with store.reading(workspace, name) as db:
        production = Production(db)
        damage = find_damage(db, production.contract(), production.state())
    if faults := damage.describe_all():
        repair = f"`lockgate run {name} --full` repairs it, as far as the sources still have the rows."
        restore = "Restore a backup with `lockgate copy`, as no run can repair all of that."
        raise Failure("\n".join(["It was edited by hand.", *faults, restore if damage.beyond_repair else repair]))
    return "no sign of edits by hand"


def _dashboard(workspace: Workspace, name: str) -> str:
    dashboard = load_dashboard(workspace, name)
    for location in dashboard.queries:
        with dashboard.blaming(location):
            dashboard.query(location)
    if (answers := answer_dashboard(workspace, name, {})).problems:
        raise Invalid("\n".join(answers.problems))
    if not answers.version:
        return "well-formed; its queries are not tried until something is published"
    return f"{count(len(answers.results), 'panel')} answered, with no filter set"


def _published(workspace: Workspace, name: str, tables: Sequence[str]) -> tuple[State, dict[str, list[Row]]]:
    with store.reading(workspace, name) as db:
        production = Production(db)
        shapes = (shape for table, shape in production.contract().tables.items() if table in tables)
        return production.state(), {shape.name: db.read_whole(shape, db.published(shape.name)) for shape in shapes}


def _source(workspace: Workspace, dataset: Dataset, source: str, database_works: bool) -> str:
    with quoting_for(workspace, dataset.name):
        try:
            return _try_source(workspace, dataset, source, database_works)
        except OSError as error:
            raise Failure(quoted_os_error(error)) from error


def _try_source(workspace: Workspace, dataset: Dataset, source: str, database_works: bool) -> str:
    settings = dataset.settings.sources[source]
    state, tables = _published(workspace, dataset.name, settings.needed_tables) if database_works else (State(), {})
    if unpublished := [table for table in settings.needed_tables if table not in tables]:
        workspace.expand(settings.model_dump_json(exclude={"description"}))
        return f"its variables are set; it is not tried until {', '.join(unpublished)} is published"
    request = Request(workspace, source, utc_now(), None, None, dataset.expected(source), dataset.code, tables)
    if settings.ping(request):
        return "it answers"
    gate = Gate()
    with settings.open(request) as pull:
        for name in dataset.tables_of(source):
            stream = pull.read_newest(dataset.tables[name].stream)
            gate.judge(Opened(dataset, name, stream, pull.streams))
            if stream and stream.coverage != "skipped":
                stream = pull.for_table(stream, dataset, name)
                found = (column for chunk in stream.chunks for column in chunk.records.column_names)
                columns = stream.columns or {column: "" for column in found if column not in ("", UNREADABLE, *NOTES)}
                usual = state.tables.get(name, TableState()).source_types
                gate.judge(SourceColumns(dataset, name, [(0, columns)], usual))
    if blocks := [f"{f.table}: {f.message}\n{f.advice}" for f in gate.findings if f.severity == "block"]:
        raise Refused("\n".join(blocks))
    return "it can be read, and has the expected columns"
