"""A dataset with every file that defines it, read once so that a run sees one state of them."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from pipeline.definition.base import Document, read_text
from pipeline.definition.checks import DEFAULTS, CheckSetting
from pipeline.definition.code import Code
from pipeline.definition.consistency import problems
from pipeline.definition.schema import DatasetSettings, Table, check_name
from pipeline.definition.suites import Rule, parse_suite
from pipeline.definition.templates import SqlFile
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.values import digest
from pipeline.wording import suggestion


@dataclass(frozen=True)
class Dataset:
    name: str
    settings: DatasetSettings
    # Both in dependency order: parents and inputs first.
    tables: dict[str, Table]
    views: dict[str, SqlFile]
    suites: dict[str, tuple[Rule, ...]]
    code: Code

    @property
    def file(self) -> str:
        return f"datasets/{self.name}/dataset.yml"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any definition, and is the same on any machine."""
        return digest(self.settings.model_dump(), self.views, self.suites, self.code.modules)

    def table_fingerprint(self, name: str) -> str:
        """Changes when the same records could give the table other rows."""
        table = self.tables[name]
        cosmetic = {"description", "grain", "freshness", "indexes", "checks", "columns"}
        columns = {
            column: settings.model_dump(exclude={"description"}, exclude_defaults=True)
            for column, settings in table.columns.items()
        }
        return digest(
            table.model_dump(exclude=cosmetic, exclude_defaults=True),
            columns,
            self.suites.get(name),
            self.code.modules if table.clean else None,
        )

    def check_setting(self, check: str, table: str | None) -> CheckSetting:
        setting = DEFAULTS[check]
        for level in (self.settings, self.tables.get(table or "")):
            if level and check in level.checks:
                setting = level.checks[check].over(setting)
        return setting


def require_dataset(workspace: Workspace, name: str) -> None:
    if name not in workspace.defined_datasets:
        raise Invalid(f"There is no dataset {name}. {suggestion(name, workspace.defined_datasets)}")
    try:
        check_name(name)
    except ValueError as error:
        raise Invalid(f"The folder datasets/{name} needs another name: {error}.") from None
    if name.endswith("_staging"):
        raise Invalid(f"The folder datasets/{name} needs another name: _staging is reserved as an ending.")


def load_dataset(workspace: Workspace, name: str) -> Dataset:
    require_dataset(workspace, name)
    root, folder = workspace.root, f"datasets/{name}"
    document = Document(f"{folder}/dataset.yml", read_text(root, root / folder / "dataset.yml"))
    settings = document.parse(DatasetSettings)
    if found := [document.invalid(location, problem).message for location, problem in problems(settings)]:
        raise Invalid("\n".join(found))

    views = {}
    for view, view_settings in settings.views.items():
        file = f"{folder}/{view_settings.sql}"
        if not (root / file).is_file():
            raise document.invalid(("views", view), f"there is no file {file}")
        views[view] = SqlFile.parse(file, read_text(root, root / file))
        _require_inputs(views[view], [*settings.tables, *settings.views, "_versions", "_changes"])

    code = _read_code(root, folder)
    for table_name, table in settings.tables.items():
        if table.clean and (module := table.clean.partition(".")[0]) not in code.modules:
            raise document.invalid(("tables", table_name, "clean"), f"there is no file {folder}/{module}.py")

    parents = {
        child: [reference.table for reference in table.references.values() if reference.table != child]
        for child, table in settings.tables.items()
    }
    table_order = _in_order(document, "tables", parents)
    view_order = _in_order(document, "views", {view: sql.reads for view, sql in views.items()})
    return Dataset(
        name=name,
        settings=settings,
        tables={table: settings.tables[table] for table in table_order},
        views={view: views[view] for view in view_order},
        suites=_read_suites(root, name, settings),
        code=code,
    )


def _require_inputs(sql: SqlFile, known: list[str]) -> None:
    for name, line in sql.reads.items():
        if name not in known:
            raise Invalid(f"{sql.name}, line {line}: there is no table {name}. {suggestion(name, known)}")


def _in_order(document: Document, section: str, needs: Mapping[str, Iterable[str]]) -> list[str]:
    sorter = TopologicalSorter[str](dict.fromkeys(needs, ()))
    for name, needed in needs.items():
        sorter.add(name, *(other for other in needed if other in needs))
    try:
        return list(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1]
        problem = f"these depend on each other in a circle: {' -> '.join(cycle)}"
        raise document.invalid((section, cycle[0]), problem) from None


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


def _read_suites(root: Path, dataset: str, settings: DatasetSettings) -> dict[str, tuple[Rule, ...]]:
    suites = {}
    for path in sorted((root / "expectations" / dataset).glob("*.json")):
        file, table = path.relative_to(root).as_posix(), path.stem
        if table not in settings.tables:
            raise Invalid(f"{file} would never run: there is no table {table}. {suggestion(table, settings.tables)}")
        suites[table] = parse_suite(file, read_text(root, path))
        columns = settings.tables[table].columns
        for column in (column for rule in suites[table] for column in rule.columns):
            if column not in columns:
                raise Invalid(f"{file}: {table} has no column {column}. {suggestion(column, columns)}")
    return suites
