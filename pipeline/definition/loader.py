"""Reads the files that define a dataset, and refuses those that do not fit each other."""

import ast
from collections.abc import Container, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from pipeline.definition.code import Code
from pipeline.definition.column_rules import column_rules
from pipeline.definition.consistency import problems
from pipeline.definition.dataset import Dataset, with_its_views
from pipeline.definition.foreign_keys import circles
from pipeline.definition.plain_rules import is_plain
from pipeline.definition.schema import DatasetSettings, Table, check_name
from pipeline.definition.sensitivity import with_inherited_marks
from pipeline.definition.settings import Document, Location, read_text
from pipeline.definition.sql_tests import read_tests
from pipeline.definition.suite_limits import require_evaluable
from pipeline.definition.suites import Rule, parse_suite
from pipeline.definition.templates import VALIDITY, SqlFile
from pipeline.definition.tolerances import check_names
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.quoting import quoting_if
from pipeline.wording import suggestion


def require_dataset(workspace: Workspace, name: str) -> None:
    require_known("dataset", name, workspace.defined_datasets)
    check_dataset_name(name)


def check_dataset_name(name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise Invalid(f"A dataset cannot be named {name}: {error}.") from None
    if name.endswith("_staging") or name.startswith("pg_"):
        raise Invalid(f"A dataset cannot be named {name}: Postgres needs names like pg_… and …_staging for itself.")


def load_dataset(workspace: Workspace, name: str, text: str | None = None) -> Dataset:
    """`text` stands in for its dataset.yml."""
    require_dataset(workspace, name)
    root, folder = workspace.root, f"datasets/{name}"
    document = Document(f"{folder}/dataset.yml", text or read_text(root, root / folder / "dataset.yml"))
    settings = document.parse(DatasetSettings)
    if found := [document.invalid(location, problem).message for location, problem in problems(settings)]:
        raise Invalid("\n".join(found))

    def sql_file(path: str, location: Location) -> SqlFile:
        if not (root / folder / path).is_file():
            raise document.invalid(location, f"there is no file {folder}/{path}")
        return SqlFile.parse(f"{folder}/{path}", read_text(root, root / folder / path))

    views = {view: sql_file(described.sql, ("views", view)) for view, described in settings.views.items()}
    models = {
        model: sql_file(table.model, ("tables", model, "model"))
        for model, table in settings.tables.items()
        if table.model
    }
    readable = [*settings.tables, *views]
    for sql in views.values():
        _require_inputs(sql, [*readable, "_versions", "_changes"])
    view_order = _in_order(document, "views", {view: sql.reads for view, sql in views.items()})
    for view, sql in views.items():
        said_safe = settings.views[view].said_safe
        if said_safe and any("quarantined" in file.calls for file in with_its_views(sql, views)):
            problem = "a view on quarantined() cannot call a column safe, as any value may have slipped into it"
            raise document.invalid(("views", view, "columns", said_safe[0]), problem)
    for model, sql in models.items():
        _require_inputs(sql, readable)
        settings.tables[model] = _with_its_write(document, model, settings.tables[model], sql)

    tests = read_tests(root, name, readable, [sql.name for sql in (views | models).values()])
    for sql in tests.values():
        _require_inputs(sql, readable)
    for sql in (*views.values(), *models.values(), *tests.values()):
        _require_histories(sql, settings.tables)
    _require_checks(document, settings, tests)

    code = _read_code(root, folder)
    _require_functions(document, settings, code)
    tables = {table: settings.tables[table] for table in _table_order(document, settings, models, views)}
    lineage_cache = workspace.staging / f"{name}.lineage"
    return Dataset(
        name=name,
        settings=settings,
        tables=with_inherited_marks(tables, settings, models, views, lineage_cache),
        views={view: views[view] for view in view_order},
        models=models,
        tests=tests,
        suites=_read_suites(root, name, settings, document),
        code=code,
        lineage_cache=lineage_cache,
    )


def dataset_if_valid(workspace: Workspace, name: str) -> Dataset | None:
    try:
        return load_dataset(workspace, name)
    except Invalid:
        return None


def quoting_for(workspace: Workspace, name: str) -> AbstractContextManager[None]:
    """Wraps work on a dataset, whose messages may quote anything if it is known to have no sensitive column."""

    def is_harmless() -> bool:
        dataset = dataset_if_valid(workspace, name)
        return dataset is not None and not any(table.sensitive for table in dataset.tables.values())

    return quoting_if(is_harmless)


def _with_its_write(document: Document, name: str, model: Table, sql: SqlFile) -> Table:
    """Unless it says otherwise, a model is a mirror, except one that reads only what has changed."""
    if model.may_be_mirror_model and (model.per or "changed" not in sql.calls):
        model = model.model_copy(update={"write": "mirror"})
    if "changed" in sql.calls and model.write == "mirror":
        raise document.invalid(("tables", name, "write"), "a mirror would delete whatever changed() leaves out")
    return model


def _require_checks(document: Document, settings: DatasetSettings, tests: Iterable[str]) -> None:
    for check in settings.checks:
        known = [*check_names(only_tunable=True), *tests]
        if check not in known:
            raise document.invalid(("checks", check), f"there is no such check or test. {suggestion(check, known)}")


def _require_functions(document: Document, settings: DatasetSettings, code: Code) -> None:
    functions = {("tables", name, "clean"): table.clean for name, table in settings.tables.items()}
    for name, source in settings.sources.items():
        functions |= {("sources", name, setting): function for setting, function in source.functions.items()}
    for location, function in functions.items():
        if function and (module := function.partition(".")[0]) not in code.modules:
            raise document.invalid(location, f"there is no file {code.folder}/{module}.py")


def _require_inputs(sql: SqlFile, known: list[str]) -> None:
    for name, line in sql.reads.items():
        if name not in known:
            raise Invalid(f"{sql.name}, line {line}: there is no table {name}. {suggestion(name, known)}")


def _require_histories(sql: SqlFile, tables: Mapping[str, Table]) -> None:
    for name, line in sql.histories.items():
        if name not in tables:
            raise Invalid(f"{sql.name}, line {line}: {name} has no history. Only the dataset's tables do.")
        for column in (column for column in tables[name].columns if column.lower() in VALIDITY):
            raise Invalid(
                f"{sql.name}, line {line}: history() adds a column {column.lower()}, and {name} has one of its own.",
                f"Give that another name in dataset.yml, with `from: {column}`.",
            )


def _table_order(
    document: Document, settings: DatasetSettings, models: Mapping[str, SqlFile], views: Mapping[str, SqlFile]
) -> list[str]:
    """Parents and inputs first. Tables that refer to each other are staged together, so they come as one."""
    circle_of = circles({name: table.parents for name, table in settings.tables.items()})
    earlier: dict[str, list[str]] = {}
    for name, table in settings.tables.items():
        inputs = {read for sql in with_its_views(models.get(name), views) for read in sql.reads}
        inputs.update(settings.sources[table.source].needed_tables if table.origin else ())
        if own := sorted(inputs.intersection(circle_of[name]) - {name}):
            problem = f"these depend on each other in a circle: {name} is made from {own[0]}, which refers to it"
            raise document.invalid(("tables", name), problem)
        first = inputs | table.parents.difference(circle_of[name])
        earlier[name] = [member for other in sorted(first) for member in circle_of.get(other, ())]
    # Models as late as can be, since a source table that is staged later may yet keep one of their inputs' rows.
    order = _in_order(document, "tables", earlier, late=models)
    return sorted(order, key=lambda name: max(map(order.index, circle_of[name])))


def _in_order(
    document: Document, section: str, earlier: Mapping[str, Iterable[str]], late: Container[str] = ()
) -> list[str]:
    """Each name after its `earlier` ones. Otherwise they keep their order, but the `late` ones wait for the rest."""
    sorter = TopologicalSorter(
        {name: [other for other in others if other in earlier] for name, others in earlier.items()}
    )
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        problem = f"these depend on each other in a circle: {' -> '.join(cycle)}"
        raise document.invalid((section, cycle[0]), problem) from None
    order: list[str] = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(min((name for name in earlier if name in ready), key=lambda name: name in late))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order


def _read_code(root: Path, folder: str) -> Code:
    modules = {}
    for path in sorted((root / folder).glob("*.py")):
        if path.name != "sample.py":  # It invents data, and has no say in how data is treated.
            modules[path.stem] = read_text(root, path)
            try:
                ast.parse(modules[path.stem])
            except SyntaxError as error:
                raise Invalid(f"{folder}/{path.name}, line {error.lineno}: {error.msg}") from None
    return Code(folder, modules)


def _read_suites(
    root: Path, dataset: str, settings: DatasetSettings, document: Document
) -> dict[str, tuple[Rule, ...]]:
    suites = {}
    for path in sorted((root / "expectations" / dataset).glob("*.json")):
        file, table = path.relative_to(root).as_posix(), path.stem
        if table not in settings.tables:
            raise Invalid(f"{file} would never run: there is no table {table}. {suggestion(table, settings.tables)}")
        rules = parse_suite(file, read_text(root, path))
        for rule in rules:
            require_evaluable(rule, table, settings.tables[table])
        suites[table] = tuple(replace(rule, is_plain=is_plain(rule, settings.tables[table])) for rule in rules)
    for table, described in settings.tables.items():
        if on_columns := tuple(column_rules(document, table, described)):
            suites[table] = suites.get(table, ()) + on_columns
    return suites
