"""A dataset with every file that defines it, read once so that a run sees one state of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pipeline.definition.code import Code
from pipeline.definition.foreign_keys import circles
from pipeline.definition.schema import OF_PARENT, Column, DatasetSettings, Table
from pipeline.definition.sensitivity import with_inherited_marks
from pipeline.definition.suites import Rule
from pipeline.definition.templates import SqlFile
from pipeline.definition.tolerances import CheckSetting
from pipeline.values import TIMES, digest

_NO_PART_OF_RUNS = {"schedule", "overdue_after", "title", "license"}
_CALCULATION = re.compile(r"[-+/%]|[\w)\"}]\s*\*\s*(?!from\b)[\w(\"{.]|\b(sum|avg)\s*\(")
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
        """Like `fingerprint`, without models and views, for whose sake no source need be read again."""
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
        """The fields that a table expects of the source's records. With `unnest`, its list and the parent's fields."""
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
        return with_its_views(sql, self.views)

    def files_behind(self, name: str) -> list[SqlFile]:
        return self.files_of(self.models.get(name))

    def reads(self, name: str) -> list[str]:
        """The tables whose changes can change a model's result."""
        return self.read_by(self.models.get(name))

    def read_by(self, sql: SqlFile | None) -> list[str]:
        """The tables that a query reads, also through views, and `_quarantine` if it reads that."""
        files = self.files_of(sql)
        read = [name for file in files for name in file.reads if name in self.tables]
        if any("quarantined" in file.calls or "_quarantine" in file.reads for file in files):
            read.append("_quarantine")
        return list(dict.fromkeys(read))

    def histories_read(self, name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(table for sql in self.files_behind(name) for table in sql.histories))

    def decides_by_computed_decimal(self, sql: SqlFile, model: Table | None = None) -> bool:
        """Whether floats could change more of its result than last digits. `model` is the table that it fills."""
        text = "\n".join(file.code for file in self.files_of(sql)).lower()
        types = (self.tables[name].types for name in self.read_by(sql) if name in self.tables)
        decimals = [column.lower() for of_table in types for column, kind in of_table.items() if kind == "decimal"]
        has_decimals = any(column in text for column in decimals) or _OWN_DECIMAL.search(text)
        # Most queries can do without the SQL parser, which is slow to import.
        if not has_decimals or not _CALCULATION.search(text):
            return False
        from pipeline.definition.computed_decimals import decides_by_computed_decimal

        converted = []
        if model:
            converted = [
                origin.lower()
                for column, origin in model.inputs.items()
                if model.columns[column].type not in ("decimal", "float")
            ]
        return decides_by_computed_decimal(sql, self.tables, self.views, converted)

    def _runs_code(self, table: Table) -> bool:
        return bool(table.clean or (table.origin and self.settings.sources[table.source].functions))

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
            self.code.modules if self._runs_code(table) else None,
            self.files_behind(name),
        )

    def column_fingerprints(self, name: str) -> dict[str, str]:
        """For each column that records supply. It changes when an edit could give that column other values."""
        table = self.tables[name]
        source = self.settings.sources.get(table.source)
        shared = digest(
            table.model_dump(include={"origin", "clean", "key", *(["unnest"] if table.unnest else [])}),
            source and source.way_of_reading,
            self.code.statements if self._runs_code(table) else None,
        )
        found = {}
        for column in table.inputs:
            cast = table.column_as_cast(column)
            zone = cast.type in TIMES and cast.timezone
            found[column] = digest(shared, cast.type, cast.origin, cast.format, zone)[:12]
        return found

    def admission_digests(self, name: str, column: str) -> list[str]:
        """A digest of the settings that say which values are missing, and then one of each rule about the column."""
        gaps = self.tables[name].column_as_cast(column).model_dump(include={"null_markers", "keep_empty", "required"})
        rules = (
            (rule.type, rule.arguments, rule.severity) for rule in self.suites.get(name, ()) if column in rule.columns
        )
        return [digest(part)[:12] for part in (gaps, *rules)]

    def check_setting(
        self, names: Sequence[str], table: str | None, column: str | None, default: CheckSetting
    ) -> CheckSetting:
        """A column's setting wins over its table's, and that over the dataset's. Within each, the last of `names`."""
        setting, own = default, self.tables.get(table or "")
        for level in (self.settings, own, own.columns.get(column or "") if own else None):
            for name in names:
                if level and name in level.checks:
                    setting = level.checks[name].over(setting)
        return setting


def with_its_views(sql: SqlFile | None, views: Mapping[str, SqlFile]) -> list[SqlFile]:
    """A query, and the views that it reads through."""
    if sql is None:
        return []
    files = [sql]
    for name in sql.reads:
        files += with_its_views(views.get(name), views)
    return files
