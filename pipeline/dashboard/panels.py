"""The settings of `dashboard.yml`. No run reads them, so they are no part of a dataset's fingerprint."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.definition.loader import require_dataset
from pipeline.definition.schema import Name, Names
from pipeline.definition.settings import Document, Duration, Location, Settings, read_text
from pipeline.definition.templates import SqlFile
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.wording import suggestion

Kind = Literal["figures", "table", "bar", "ranking", "line", "heatmap", "map"]
_NEEDED: dict[Kind, tuple[str, ...]] = {
    "bar": ("label", "value"),
    "ranking": ("label", "value"),
    "line": ("label", "value"),
    "heatmap": ("label", "series", "value"),
}
_SIGN_OF_A_QUERY = re.compile(r"select|values|\.sql$|\{[{%]", re.IGNORECASE)


def _as_options(given: object) -> object:
    if given is None or (isinstance(given, str) and _SIGN_OF_A_QUERY.search(given)):
        return given
    if isinstance(given, dict | list):
        values = list(given)
        names = list(given.values()) if isinstance(given, dict) else values
        if not any(isinstance(part, dict | list | None) for part in values + names):
            pairs = zip(values, names, strict=True)
            return {value if isinstance(value, int) else str(value): str(name) for value, name in pairs}
    raise ValueError("write a list such as [Weir, Quay], values with names such as {1: Weir, 2: Quay}, or a query")


def _as_colour(given: object) -> object:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", str(given)):
        raise ValueError('write a colour as six hexadecimal digits in quotes, such as "#d1564b"')
    return given


class Filter(Settings):
    title: str = ""
    type: Literal["text", "integer", "date"] = "text"
    options: Annotated[str | dict[int | str, str] | None, BeforeValidator(_as_options)] = None
    """Values, with or without their names, or a query for them. Without any, the value is typed."""
    blank: str = "All"
    """What the list of options calls choosing none."""
    clears: Names = ()
    """The filters that a change of this one resets."""
    local: bool = False
    """It serves one drill-down, and has no place among the filters at the top."""


class Panel(Settings):
    kind: Kind
    sql: str
    """Jinja SQL, or the name of a .sql file in the dataset's folder."""
    title: str = ""
    note: str = ""
    width: Literal["third", "half", "two_thirds", "full"] = "full"
    label: str | None = None
    """The column that names a bar, a point or a heatmap's column."""
    value: Names = ()
    """The column with the number. Several make a series each."""
    series: str | None = None
    """The column that splits the rows into colours, or into a heatmap's rows."""
    colors: dict[str, Annotated[str, BeforeValidator(_as_colour)]] = {}
    """For the series that should keep one colour, by their name or value column."""
    backdrop: str | None = None
    """For a map: a query for the latitude and longitude of grey dots, or with a label, of place names."""
    drill: Names = ()
    """The filters that a click sets, each from the column of its name."""
    when: Names = ()
    """Show the panel only while all these filters are set."""
    unless: Names = ()
    """Hide it while any of these is."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if missing := [name for name in _NEEDED.get(self.kind, ()) if not getattr(self, name)]:
            raise ValueError(f"a {self.kind} needs {' and '.join(missing)}")
        if len(self.value) > 1 and (self.series or self.kind == "map"):
            raise ValueError("with series, or on a map, give one value")
        if self.backdrop and self.kind != "map":
            raise ValueError("only a map has a backdrop")
        return self

    @property
    def has_axes(self) -> bool:
        return self.kind in _NEEDED

    @property
    def place(self) -> tuple[str, ...]:
        return ("latitude", "longitude") if self.kind == "map" else ()

    @property
    def columns(self) -> list[str]:
        """Those that its query must give."""
        return [name for name in (self.label, self.series, *self.value, *self.drill, *self.place) if name]


class DashboardSettings(Settings):
    title: str = ""
    description: str = ""
    macros: str = ""
    """Jinja that precedes every query."""
    timeout: Duration = timedelta(seconds=10)
    """How long each query may take."""
    reveal: dict[Name, Names] = {}
    """For each view that reads a table with sensitive columns, those of its columns that are safe to show."""
    filters: dict[Name, Filter] = {}
    panels: dict[Name, Panel] = Field(min_length=1)


@dataclass(frozen=True)
class _AfterMacros(SqlFile):
    macro_lines: int = 0

    def place_of_line(self, line: int) -> str:
        return f"macros, line {line}" if line <= self.macro_lines else super().place_of_line(line - self.macro_lines)


@dataclass(frozen=True)
class Dashboard:
    settings: DashboardSettings
    document: Document
    root: Path
    folder: str

    @property
    def queries(self) -> dict[Location, str]:
        """As they are written, by where each stands in the document."""
        return dict(_queries(self.settings))

    @contextmanager
    def blaming(self, location: Location) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            raise self.document.invalid(location, error.message) from None

    def query(self, location: Location) -> SqlFile:
        """With the macros before it. It is read only now, so that a mistake in it spoils no other."""
        name, text, macros = "the query", self.queries[location], f"{self.settings.macros}\n"
        if text.endswith(".sql") and len(text.split()) == 1:
            if not (path := self.root / self.folder / text).is_file():
                raise Invalid(f"there is no file {self.folder}/{text}")
            name, text = text, read_text(self.root, path)
        SqlFile.parse(name, text)  # By itself first, so that an error has the query's own line number.
        whole = SqlFile.parse(name, macros + text)
        return _AfterMacros(**vars(whole), macro_lines=macros.count("\n"))


def has_dashboard(workspace: Workspace, dataset: str) -> bool:
    return (workspace.root / "datasets" / dataset / "dashboard.yml").is_file()


def load_dashboard(workspace: Workspace, dataset: str) -> Dashboard:
    require_dataset(workspace, dataset)
    root, folder = workspace.root, f"datasets/{dataset}"
    document = Document(f"{folder}/dashboard.yml", read_text(root, root / folder / "dashboard.yml"))
    settings = document.parse(DashboardSettings)
    for location, name in _filters_named(settings):
        if name not in settings.filters:
            raise document.invalid(location, f"there is no filter {name}. {suggestion(name, settings.filters)}")
    dashboard = Dashboard(settings, document, root, folder)
    with dashboard.blaming(("macros",)):
        SqlFile.parse("the text", settings.macros)
    return dashboard


def _filters_named(settings: DashboardSettings) -> Iterator[tuple[Location, str]]:
    for name, described in settings.filters.items():
        yield from ((("filters", name, "clears"), other) for other in described.clears)
    for name, panel in settings.panels.items():
        for setting in ("drill", "when", "unless"):
            yield from ((("panels", name, setting), other) for other in getattr(panel, setting))


def _queries(settings: DashboardSettings) -> Iterator[tuple[Location, str]]:
    for name, described in settings.filters.items():
        if isinstance(described.options, str):
            yield ("filters", name, "options"), described.options
    for name, panel in settings.panels.items():
        yield ("panels", name, "sql"), panel.sql
        if panel.backdrop:
            yield ("panels", name, "backdrop"), panel.backdrop
