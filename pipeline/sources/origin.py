"""What `add` was pointed at, as a source's settings and a way to read it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from pipeline.definition.foreign_keys import ForeignKey
from pipeline.definition.schema import Column
from pipeline.definition.settings import S
from pipeline.errors import Advice, Failure, Invalid
from pipeline.sources.pull import Chunk

# Reads the table. With columns it gives the records that a run would see under that contract.
Reader = Callable[[Mapping[str, Column | None]], Iterable[Chunk]]
_USUAL_LISTS = ("data", "results", "items", "records", "rows", "value", "features")


@dataclass(frozen=True)
class Declared:
    """What a database states about a table, by its own column names."""

    key: Sequence[str] = ()
    not_null: Sequence[str] = ()
    # The columns of each stand in the order of their parents' names.
    references: Sequence[ForeignKey] = ()

    @property
    def compounds(self) -> set[tuple[str, ...]]:
        """The key and the references that have several columns, each in an order by which they can be compared."""
        every = [tuple(sorted(self.key)), *(key.columns for key in self.references)]
        return {columns for columns in every if len(columns) > 1}


@dataclass
class Part:
    """One table of the origin."""

    read: Reader
    types: dict[str, str] = field(default_factory=dict)
    declared: Declared = field(default_factory=Declared)


class Pick(NamedTuple):
    """What the user wants of it."""

    # Of a database: names or patterns of tables and views, and schemas all of whose tables are wanted. Without either,
    # the tables of its default schema, whose name here is empty.
    tables: Sequence[str] = ()
    schemas: Sequence[str] = ()
    # Of a pattern's files: a table of each, however alike they are.
    each_file: bool = False


class OtherType(Exception):
    """Exploring has shown that another type of source reads it, with these settings."""

    def __init__(self, **settings: str | None) -> None:
        self.settings = {name: value for name, value in settings.items() if value}


@dataclass
class Origin:
    # As they will stand in dataset.yml. Reading may add what it has found out.
    settings: dict[str, Any]
    pick: Pick = field(default_factory=Pick)
    # What its table is called, if it is one of several from one location.
    label: str = ""
    parts: dict[str, Part] = field(default_factory=dict)
    is_tabular: bool = False
    is_database: bool = False
    is_drop_folder: bool = False
    # Severities that its tables should have in place of the defaults.
    checks: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def source(self, kind: type[S]) -> S:
        try:
            return kind.model_validate(self.settings)
        except ValidationError as error:
            first = error.errors()[0]
            names = [first["ctx"]["name"]] if "name" in first.get("ctx", {}) else first["loc"][-1:]
            raise Invalid(
                f"{' '.join(['--set', *map(str, names)])}: {first['msg'].removeprefix('Value error, ')}"
            ) from None

    def choose_records(self, paths: list[str]) -> None:
        usual = [path for path in paths if path.rpartition(".")[2] in _USUAL_LISTS]
        if len(paths) > 1 and len(usual) != 1:
            raise Failure(
                f"The records could be at {' or '.join(paths[:10])}.",
                Advice.to_set("records", "Set {} to one of them."),
            )
        self.settings["records"] = path = (usual or paths)[0]
        self.notes.append(f"The records are the list at {path}, and what stands beside it is left out.")
