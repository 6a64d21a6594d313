"""The settings of `dashboard.yml`. No run reads them, so they are no part of a dataset's fingerprint."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipeline.definition.dataset import require_dataset
from pipeline.definition.schema import Name, Names
from pipeline.definition.settings import Document, Location, Settings, read_text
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


class Filter(Settings):
    title: str = ""
    type: Literal["text", "integer", "date"] = "text"
    options: str | dict[int | str, str] | None = None
    """Values with their names, or a query for values and, optionally, their names. Without any, the value is typed."""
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
    colors: dict[str, Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]] = {}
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
    def columns(self) -> list[str]:
        """Those that its query must give."""
        place = ("latitude", "longitude") if self.kind == "map" else ()
        return [name for name in (self.label, self.series, *self.value, *self.drill, *place) if name]


class DashboardSettings(Settings):
    title: str = ""
    description: str = ""
    macros: str = ""
    """Jinja that precedes every query."""
    reveal: dict[Name, Names] = {}
    """For each view that reads a table with sensitive columns, those of its columns that are safe to show."""
    filters: dict[Name, Filter] = {}
    panels: dict[Name, Panel] = Field(min_length=1)


@dataclass(frozen=True)
class Dashboard:
    settings: DashboardSettings
    document: Document
    # By where each stands in the document, with the macros before it.
    queries: dict[Location, SqlFile]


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

    def query(location: Location, text: str) -> SqlFile:
        name = "the query"
        if text.endswith(".sql") and len(text.split()) == 1:
            if not (root / folder / text).is_file():
                raise document.invalid(location, f"there is no file {folder}/{text}")
            name, text = text, read_text(root, root / folder / text)
        try:
            SqlFile.parse(name, text)  # By itself first, so that an error has the query's own line number.
            return SqlFile.parse(name, f"{settings.macros}\n{text}")
        except Invalid as error:
            raise document.invalid(location, error.message) from None

    try:
        SqlFile.parse("the text", settings.macros)
    except Invalid as error:
        raise document.invalid(("macros",), error.message) from None
    return Dashboard(settings, document, {location: query(location, text) for location, text in _queries(settings)})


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
