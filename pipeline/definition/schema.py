"""The settings of `dataset.yml`."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pipeline import limits
from pipeline.definition.cron import check_cron
from pipeline.definition.foreign_keys import ColumnReference, ForeignKey, Reference, TableReference
from pipeline.definition.settings import Duration, Location, Settings, shorthand
from pipeline.definition.tolerances import CheckSettings, ColumnCheckSettings, TableCheckSettings
from pipeline.sources.registry import AnySource
from pipeline.values import ColumnType

# The key that Lockgate makes for a table that has none.
OWN_KEY = "_key"
# The fields that a child's record gains: its parent's, its place in the parent's list, and an item that is no object.
OF_PARENT, INDEX, VALUE = "_parent.", "_index", "_value"
NO_COLUMNS = "the setting columns is missing. `lockgate adopt` writes it from the model's query"


def check_name(name: str) -> str:
    # Postgres cuts names at 63 bytes, and the store adds prefixes to these.
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,44}", name):
        raise ValueError("a name has up to 45 lower-case letters, digits and _, and starts with a letter")
    return name


def _check_column_name(name: str) -> str:
    if not name or (name.startswith("_") and name != OWN_KEY) or len(name.encode()) > 63 or not name.isprintable():
        raise ValueError("a column name has 1 to 63 bytes of printable text, and does not start with _")
    return name


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("name a time zone such as UTC or Europe/Berlin") from None
    return name


Name = Annotated[str, AfterValidator(check_name)]
ColumnName = Annotated[str, AfterValidator(_check_column_name)]
Zone = Annotated[str, AfterValidator(_check_zone)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=str | list[str])
]


class Column(Settings):
    type: ColumnType
    origin: str | None = Field(default=None, alias="from")
    """Its name at the source, or in the cleaning function's result, if that differs."""
    formerly: Names = ()
    """Names that it had at the source before, and may still have in a file or a saved pull."""
    description: str = ""
    required: bool = False
    """Quarantine a row that has no value here."""
    optional: bool = False
    """The source may lack the column altogether."""
    sensitive: bool = False
    """Mask the values in logs, reports and notifications. By default, if it derives from a column that is."""
    references: Annotated[ColumnReference | None, shorthand("to", str | ColumnReference)] = None
    stamp: Literal["version", "time", "operation", "user"] | None = None
    """Filled at promotion with the version, its time, I or U for insert or update, or the user who ran it."""
    format: str | None = None
    """A strptime pattern, for dates and times that are not ISO 8601."""
    timezone: Zone | None = None
    """The zone of times that have no offset. A local_timestamp converts times that have one to this zone."""
    null_markers: tuple[str, ...] = ()
    """Text that means "no value", besides the empty string."""
    keep_empty: bool | None = None
    """In a text column, the empty string is a value, and not "no value". By default as the table says."""
    one_of: tuple[Any, ...] | None = Field(default=None, min_length=1)
    """The values that are allowed."""
    min: Any = None
    """The least number, date or time that is allowed."""
    max: Any = None
    """The greatest number, date or time that is allowed."""
    pattern: str | None = None
    """A regular expression that the whole value must match."""
    unique: bool = False
    """No two rows of the table may have the same value here."""
    severity: Literal["warn", "hold", "block"] | None = None
    """Of these five rules. By default a row that breaks one is quarantined, and a repeated value blocks."""
    checks: ColumnCheckSettings = {}
    """How strict the learned checks are about this column."""

    @property
    def is_said_safe(self) -> bool:
        return "sensitive" in self.model_fields_set and not self.sensitive

    @property
    def empty_is_value(self) -> bool:
        return bool(self.keep_empty) and self.type == "text"


class SourceColumn(Settings):
    name: str
    optional: bool = False
    type: str | None = None
    """The type that the source declares. By default, the one it had at the last promotion."""


class Freshness(Settings):
    column: str | None = None
    """Judge by this column's newest value, not by how long the source has gone unchanged."""
    warn_after: Duration | None = None
    block_after: Duration | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.warn_after is None and self.block_after is None:
            raise ValueError("set warn_after, block_after or both")
        return self


class OnlyChanges(Settings):
    entity: Names
    """What the rows are about, such as a station."""
    order_by: str
    ignore: Names = ()
    """Columns in which a difference is no change."""


class Retention(Settings):
    """History and run records are dropped once they are past either limit."""

    age: Duration = timedelta(days=90)
    versions: int = Field(default=1000, ge=1)
    """Counted per table, among the versions that changed it."""

    def over(self, wider: "Retention") -> "Retention":
        return wider.model_copy(update={limit: getattr(self, limit) for limit in self.model_fields_set})


def _limits(stated: object) -> object:
    if isinstance(stated, dict | Retention):
        return stated
    if stated != "forever":
        raise ValueError("write forever, or limits such as {age: 90d, versions: 1000}")
    return {"age": "52000w", "versions": 10**12}  # Limits that nothing reaches.


Retain = Annotated[Retention, BeforeValidator(_limits, Retention | Literal["forever"])]


class Table(Settings):
    description: str = ""
    grain: str = ""
    """What one row stands for."""
    origin: str = Field(default="", alias="from")
    """The source, or source.table."""
    unnest: Annotated[SourceColumn | None, shorthand("name", str | SourceColumn)] = None
    """A list in each of the source's records, whose items are this table's records."""
    model: str | None = None
    """Instead of `from`: a file of Jinja SQL, relative to the dataset's folder."""
    per: str | None = None
    """For a mirror model: its rows for one value of this column depend only on input rows with that value."""
    expects: tuple[Annotated[SourceColumn, shorthand("name", str | SourceColumn)], ...] | None = None
    """The source's columns. By default, those under `columns`."""
    clean: str | None = Field(default=None, pattern=r"^\w+\.\w+$")
    """A function beside this file, as module.function: DataFrame in, DataFrame out."""
    write: Literal["merge", "mirror", "append"] = "merge"
    """By default `merge`, but `mirror` for a model that reads no changed()."""
    key: Names = (OWN_KEY,)
    """The columns that identify a row. Without any, rows are told apart by their content, and repeats are kept."""
    surrogate: ColumnName | None = None
    """An integer column in which Lockgate numbers new keys."""
    only_changes: OnlyChanges | None = None
    """For an append table: keep a row only if it differs from its entity's previous one."""
    latest_by: str | None = None
    """Of two rows with one key, keep the one with the greater value here."""
    columns: dict[ColumnName, Annotated[Column, shorthand("type", ColumnType | Column)]] = Field(
        min_length=1, max_length=limits.COLUMNS + 2
    )
    own_references: tuple[TableReference, ...] = Field(default=(), alias="references")
    """References of several columns."""
    indexes: tuple[Names, ...] = ()
    """Indexes besides those on the key and on references."""
    timezone: Zone | None = None
    null_markers: tuple[str, ...] = ()
    keep_empty: bool = False
    """In its text columns, the empty string is a value, and not "no value"."""
    freshness: Freshness | None = None
    checks: TableCheckSettings = {}
    retain: Retain | None = Field(default=None, exclude_if=lambda stated: stated is None)
    """How much of its history is kept. By default as the dataset says."""

    @model_validator(mode="before")
    @classmethod
    def _add_own_columns(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("model") and not data.get("columns"):
            raise ValueError(NO_COLUMNS)
        if not isinstance(data, dict) or not isinstance(columns := data.get("columns"), dict) or not columns:
            return data
        if isinstance(surrogate := data.get("surrogate"), str):
            columns = {surrogate: "integer"} | columns
        if data.get("key"):
            return data | {"columns": columns}
        return data | {"key": [OWN_KEY], "columns": columns | {OWN_KEY: "text"}}

    @property
    def may_be_mirror_model(self) -> bool:
        """Whether `write` is mirror, or is left to the model's SQL."""
        return bool(self.model) and (self.write == "mirror" or "write" not in self.model_fields_set)

    @property
    def is_keyless(self) -> bool:
        return self.key == (OWN_KEY,)

    def column_as_cast(self, name: str) -> Column:
        """The column's settings, with those that it inherits from the table."""
        column = self.columns[name]
        return column.model_copy(
            update={
                "timezone": column.timezone or self.timezone,
                "null_markers": column.null_markers + self.null_markers,
                "keep_empty": self.keep_empty if column.keep_empty is None else column.keep_empty,
            }
        )

    @property
    def source(self) -> str:
        return self.origin.partition(".")[0]

    @property
    def stream(self) -> str:
        """Which of the source's tables this one reads."""
        return self.origin.partition(".")[2]

    @property
    def source_columns(self) -> tuple[SourceColumn, ...]:
        optional = {origin: self.columns[name].optional for name, origin in self.inputs.items()}
        listed = self.expects or tuple(SourceColumn(name=name) for name in optional)
        return tuple(
            column.model_copy(update={"optional": True}) if optional.get(column.name) else column for column in listed
        )

    @property
    def inputs(self) -> dict[str, str]:
        """Each column that records supply, to the name by which they supply it."""
        return {
            name: name if column.origin is None else column.origin
            for name, column in self.columns.items()
            if not column.stamp and name not in (self.surrogate, OWN_KEY)
        }

    def path_of(self, field: str) -> str:
        """Where a field of its records stands in those of its source."""
        if not self.unnest:
            return field
        if field.startswith(OF_PARENT):
            return field.removeprefix(OF_PARENT)
        return self.unnest.name if field == VALUE else f"{self.unnest.name}.{field}"

    @property
    def origins(self) -> dict[str, str]:
        """Those inputs that have another name at the source."""
        return {name: origin for name, origin in self.inputs.items() if origin != name}

    def renamed_since(self, origins: dict[str, str]) -> dict[str, str]:
        """From each name that the source no longer uses to its new one, given an earlier definition's `origins`."""
        expected = {column.name for column in self.source_columns}
        renamed = {origins.get(name, name): origin for name, origin in self.inputs.items()}
        return {} if self.clean else {old: new for old, new in renamed.items() if old not in expected}

    @property
    def source_key(self) -> tuple[str, ...]:
        """The key by the source's names. Empty if records do not have one before they are cleaned."""
        key = tuple(self.inputs.get(name, "") for name in self.key)
        return key if set(key) <= {column.name for column in self.source_columns} else ()

    @property
    def types(self) -> dict[str, ColumnType]:
        return {name: column.type for name, column in self.columns.items()}

    @property
    def stated_references(self) -> list[tuple[Location, ForeignKey, Reference]]:
        """Those of single columns and the table's own, each with where it stands."""
        found: list[tuple[Location, ForeignKey, Reference]] = []
        for name, column in self.columns.items():
            if column.references:
                found.append((("columns", name, "references"), column.references.of(name), column.references))
        for number, reference in enumerate(self.own_references):
            found.append((("references", number), reference.foreign_key, reference))
        return found

    @property
    def references(self) -> dict[ForeignKey, Reference]:
        return {key: reference for _, key, reference in self.stated_references}

    @property
    def replaced_with(self) -> ForeignKey | None:
        """The reference to the parent whose new record replaces its rows in this table."""
        return next((key for key, reference in self.references.items() if reference.replaced_with_parent), None)

    @property
    def referring_columns(self) -> set[str]:
        return {name for key in self.references for name in key.columns}

    @property
    def parents(self) -> set[str]:
        return {key.parent for key in self.references}

    @property
    def required(self) -> list[str]:
        return [name for name in self.inputs if self.columns[name].required or name in self.key]

    @property
    def indexed(self) -> set[str]:
        return {*self.key, *self.referring_columns, *(name for index in self.indexes for name in index)}

    @property
    def sensitive(self) -> set[str]:
        return {name for name, column in self.columns.items() if column.sensitive}

    @property
    def said_safe(self) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if column.is_said_safe)


class ViewColumnSettings(Settings):
    description: str = ""
    sensitive: Literal[False] | None = None
    """Write false if it is safe to show, although it is computed from a sensitive column."""


class View(Settings):
    sql: str
    """A file of Jinja SQL, relative to the dataset's folder."""
    description: str = ""
    grain: str = ""
    columns: dict[str, Annotated[ViewColumnSettings, shorthand("description", str | ViewColumnSettings)]] = {}
    """The columns that need a description, or that are not sensitive."""
    types: dict[str, ColumnType] = {}
    """For the dictionary and exports, the types of computed columns that the SQL does not tell."""

    @property
    def said_safe(self) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if column.sensitive is False)


class License(Settings):
    name: str = Field(pattern=r"^[-A-Za-z0-9_.]+$")
    """An identifier without spaces, such as CC-BY-4.0."""
    url: str | None = Field(default=None, pattern=r"^https?://")


class About(Settings):
    """What an export says of the dataset."""

    title: str = ""
    description: str = ""
    license: Annotated[License | None, shorthand("name", str | License)] = None


class DatasetSettings(About):
    schedule: Annotated[str, AfterValidator(check_cron)] | None = None
    """When the dataset should run: a cron expression, in UTC. Airflow follows it, and `status` checks it."""
    overdue_after: Duration | Literal["off"] | None = None
    """How long after its scheduled time a run is overdue. Without a schedule, how long after the last run."""
    sources: dict[Name, AnySource] = Field(min_length=1)
    tables: dict[Name, Table] = Field(min_length=1)
    views: dict[Name, Annotated[View, shorthand("sql", str | View)]] = {}
    checks: CheckSettings = {}
    approval: Literal["when_held", "always"] = "when_held"
    """`always` holds every change for a steward."""
    retain: Retain = Retention()

    @property
    def retain_by_table(self) -> dict[str, Retention]:
        return {name: table.retain.over(self.retain) for name, table in self.tables.items() if table.retain}
