"""A dataset with every file that defines it, read once so that a run sees one state of them."""

import ast
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from pipeline.definition.code import Code
from pipeline.definition.column_rules import column_rules
from pipeline.definition.consistency import problems
from pipeline.definition.foreign_keys import circles
from pipeline.definition.schema import OF_PARENT, Column, DatasetSettings, Table, check_name
from pipeline.definition.sensitivity import with_inherited_marks
from pipeline.definition.settings import Document, Location, read_text
from pipeline.definition.sql_tests import read_tests
from pipeline.definition.suite_limits import require_evaluable
from pipeline.definition.suites import Rule, parse_suite
from pipeline.definition.templates import VALIDITY, SqlFile
from pipeline.definition.tolerances import CheckSetting, check_names
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.quoting import quoting_if
from pipeline.values import TIMES, digest
from pipeline.wording import suggestion

_NO_PART_OF_RUNS = {"schedule", "overdue_after", "title", "license"}
_CALCULATION = re.compile(r"[-+/]|[\w)\"}]\s*\*\s*(?!from\b)[\w(\"{.]|\b(sum|avg)\s*\(")
_OWN_DECIMAL = re.compile(r"\d\.\d|\b(decimal|numeric)\b")


@dataclass(frozen=True)
class Dataset:
    name: str
    settings: DatasetSettings
    # Both in dependency order: parents and inputs first. Unlike in `settings`, inherited `sensitive` marks are set.
    tables: dict[str, Table]
    views: dict[str, SqlFile]
    models: dict[str, SqlFile]
    tests: dict[str, SqlFile]
    suites: dict[str, tuple[Rule, ...]]
    code: Code
    lineage_cache: Path
    # By table and name, the columns that cleaning has been seen to make from sensitive ones. Only records can tell.
    traced: set[tuple[str, str]] = field(default_factory=set)

    def mark_traced(self, columns: Iterable[tuple[str, str]]) -> None:
        """In place, so that all that comes later in a run hides these columns, and those that derive from them."""
        if new := set(columns) - self.traced:
            self.traced.update(new)
            stated = {name: self.settings.tables[name] for name in self.tables}
            cache = self.lineage_cache
            self.tables.update(with_inherited_marks(stated, self.settings, self.models, self.views, cache, self.traced))

    @property
    def file(self) -> str:
        return f"datasets/{self.name}/dataset.yml"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any definition that bears on a run, and is the same on any machine."""
        settings = self.settings.model_dump(exclude=_NO_PART_OF_RUNS)
        return digest(settings, self.views, self.models, self.tests, self.suites, self.code.modules)

    @cached_property
    def pull_fingerprint(self) -> str:
        """The same without models and views. They read tables, so no source need be read again for their sake."""
        settings = self.settings.model_dump(exclude={*_NO_PART_OF_RUNS, "views"})
        settings["tables"] = {name: table for name, table in settings["tables"].items() if name not in self.models}
        suites = {name: rules for name, rules in self.suites.items() if name not in self.models}
        return digest(settings, suites, self.code.modules)

    @property
    def sources_in_use(self) -> list[str]:
        return [source for source in self.settings.sources if self.tables_of(source)]

    @property
    def is_live(self) -> bool:
        return bool(self.live_sources)

    @property
    def live_sources(self) -> list[str]:
        return [source for source in self.sources_in_use if self.settings.sources[source].is_live]

    @cached_property
    def circles(self) -> list[tuple[str, ...]]:
        """The tables in their order, with those together that refer to each other. Most stand alone."""
        found = circles({name: table.parents for name, table in self.tables.items()})
        return list(dict.fromkeys(map(tuple, found.values())))

    def replaces_children(self, name: str) -> bool:
        return any(table.replaced_with and table.replaced_with.parent == name for table in self.tables.values())

    def inputs(self, name: str) -> Sequence[str]:
        """The tables that must be staged before a table's model can run, or its source be asked."""
        table = self.tables[name]
        return self.reads(name) if table.model else self.settings.sources[table.source].needed_tables

    def tables_of(self, source: str) -> list[str]:
        return [name for name, table in self.tables.items() if table.source == source]

    def expected(self, source: str) -> dict[str, Column | None]:
        """The columns that its tables expect of a source, each with the contract's column that it feeds, if any."""
        expected: dict[str, Column | None] = {}
        for name in self.tables_of(source):
            expected |= {field: expected.get(field) or fed for field, fed in self.expected_of_records(name).items()}
        return expected

    def expected_by(self, name: str) -> dict[str, Column | None]:
        table = self.tables[name]
        fed = {origin: table.column_as_cast(column) for column, origin in table.inputs.items()}
        return {column.name: fed.get(column.name) for column in table.source_columns}

    def expected_of_records(self, name: str) -> dict[str, Column | None]:
        """The same, of the source's own records. A table that unnests them wants its list, and its parent's fields."""
        table, own = self.tables[name], self.expected_by(name)
        if not table.unnest:
            return own
        shared = {table.path_of(field): column for field, column in own.items() if field.startswith(OF_PARENT)}
        return shared | {table.unnest.name: None}

    def unnesting(self, name: str) -> list[str]:
        """The tables that unnest the records which this one reads, itself included."""
        return [
            other for other, table in self.tables.items() if table.unnest and table.origin == self.tables[name].origin
        ]

    @property
    def sql_files(self) -> list[SqlFile]:
        """Each after the views that it reads."""
        return [*self.views.values(), *self.models.values(), *self.tests.values()]

    def files_of(self, sql: SqlFile | None) -> list[SqlFile]:
        """A query, and the views that it reads through."""
        return _files_behind(sql, self.views)

    def files_behind(self, name: str) -> list[SqlFile]:
        return self.files_of(self.models.get(name))

    def reads(self, name: str) -> list[str]:
        """The tables whose changes can change a model's result."""
        return self.read_by(self.models.get(name))

    def read_by(self, sql: SqlFile | None) -> list[str]:
        files = self.files_of(sql)
        quarantine = ["_quarantine"] * any("quarantined" in f.calls or "_quarantine" in f.reads for f in files)
        return list(dict.fromkeys([*(read for f in files for read in f.reads if read in self.tables), *quarantine]))

    def histories_read(self, name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(table for sql in self.files_behind(name) for table in sql.histories))

    def decides_by_computed_decimal(self, sql: SqlFile) -> bool:
        """Few queries need the SQL parser for the answer, which is slow to import."""
        text = "\n".join(file.code for file in self.files_of(sql)).lower()
        columns = [
            column for name in self.read_by(sql) if name in self.tables for column in self.tables[name].types.items()
        ]
        named = {kind for column, kind in columns if column.lower() in text}
        has_decimals = "decimal" in named or ("float" not in named and _OWN_DECIMAL.search(text))
        if not has_decimals or not _CALCULATION.search(text):
            return False
        from pipeline.definition.computed_decimals import decides_by_computed_decimal

        return decides_by_computed_decimal(sql, self.tables, self.views)

    def rules_fingerprint(self, name: str) -> str:
        """Changes when a published row could become a bad one."""
        return digest(self.tables[name].required, self.suites.get(name))

    def table_fingerprint(self, name: str) -> str:
        """Changes when the same records could give the table other rows."""
        table = self.tables[name]
        cosmetic = {"description", "grain", "freshness", "indexes", "checks", "columns", "retain"}
        columns = {
            column: settings.model_dump(exclude={"description", "checks"}, exclude_defaults=True)
            for column, settings in self.settings.tables[name].columns.items()
        }
        return digest(
            table.model_dump(exclude=cosmetic, exclude_defaults=True),
            columns,
            self.suites.get(name),
            self.code.modules
            if table.clean or (table.origin and self.settings.sources[table.source].functions)
            else None,
            self.files_behind(name),
        )

    def column_fingerprints(self, name: str) -> dict[str, str]:
        """For each column that records supply. It changes when an edit could give that column other values."""
        table = self.tables[name]
        source = self.settings.sources.get(table.source)
        runs_code = table.clean or (source and source.functions)
        shared = digest(
            table.model_dump(include={"origin", "clean", "key", *(["unnest"] if table.unnest else [])}),
            source and source.way_of_reading,
            self.code.statements if runs_code else None,
        )
        found = {}
        for column in table.inputs:
            cast = table.column_as_cast(column)
            found[column] = digest(shared, cast.type, cast.origin, cast.format, cast.type in TIMES and cast.timezone)[
                :12
            ]
        return found

    def admission_digests(self, name: str, column: str) -> list[str]:
        """One of the settings that say which of a column's values are missing, and then one of each rule about it."""
        gaps = self.tables[name].column_as_cast(column).model_dump(include={"null_markers", "keep_empty", "required"})
        rules = (
            (rule.type, rule.arguments, rule.severity) for rule in self.suites.get(name, ()) if column in rule.columns
        )
        return [digest(part)[:12] for part in (gaps, *rules)]

    def check_setting(
        self, names: Sequence[str], table: str | None, column: str | None, default: CheckSetting
    ) -> CheckSetting:
        """The narrowest place wins, and within a place the last of the check's `names`."""
        setting, own = default, self.tables.get(table or "")
        for level in (self.settings, own, own.columns.get(column or "") if own else None):
            for name in names:
                if level and name in level.checks:
                    setting = level.checks[name].over(setting)
        return setting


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
    for sql in views.values():
        _require_inputs(sql, [*settings.tables, *views, "_versions", "_changes"])
    view_order = _in_order(document, "views", {view: sql.reads for view, sql in views.items()})
    for view, sql in views.items():
        said_safe = settings.views[view].said_safe
        if said_safe and any("quarantined" in file.calls for file in _files_behind(sql, views)):
            problem = "a view on quarantined() cannot call a column safe, as any value may have slipped into it"
            raise document.invalid(("views", view, "columns", said_safe[0]), problem)
    for model, sql in models.items():
        _require_inputs(sql, [*settings.tables, *views])
        table = settings.tables[model]
        if table.may_be_mirror_model and (table.per or "changed" not in sql.calls):
            settings.tables[model] = table.model_copy(update={"write": "mirror"})
        if "changed" in sql.calls and settings.tables[model].write == "mirror":
            raise document.invalid(("tables", model, "write"), "a mirror would delete whatever changed() leaves out")

    readable = [*settings.tables, *views]
    tests = read_tests(root, name, readable, [sql.name for sql in (views | models).values()])
    for sql in tests.values():
        _require_inputs(sql, readable)
    for sql in (*views.values(), *models.values(), *tests.values()):
        _require_histories(sql, settings.tables)
    for check in settings.checks:
        if check not in (checks := [*check_names(only_tunable=True), *tests]):
            raise document.invalid(("checks", check), f"there is no such check or test. {suggestion(check, checks)}")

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


def _files_behind(sql: SqlFile | None, views: Mapping[str, SqlFile]) -> list[SqlFile]:
    return [sql, *(file for read in sql.reads for file in _files_behind(views.get(read), views))] if sql else []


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
    circle_of, earlier = circles({name: table.parents for name, table in settings.tables.items()}), {}
    for name, table in settings.tables.items():
        inputs = {read for sql in _files_behind(models.get(name), views) for read in sql.reads}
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
    while ready := ready | set(sorter.get_ready()):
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
        suites[table] = parse_suite(file, read_text(root, path))
        for rule in suites[table]:
            require_evaluable(rule, table, settings.tables[table])
    for table, described in settings.tables.items():
        if on_columns := tuple(column_rules(document, table, described)):
            suites[table] = suites.get(table, ()) + on_columns
    return suites
