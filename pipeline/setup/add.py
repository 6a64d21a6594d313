"""`lockgate add`: a dataset's definition, from its data."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dotenv import set_key
from pydantic import BaseModel, TypeAdapter, ValidationError

from pipeline import secrets
from pipeline.definition.loader import check_dataset_name
from pipeline.definition.schema import DatasetSettings, Zone
from pipeline.definition.settings import Document, read_text
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid
from pipeline.quoting import quoting_if
from pipeline.setup import yaml_text
from pipeline.setup.dataset_file import dataset_text, write_mode
from pipeline.setup.exploration import explore
from pipeline.setup.names import snake
from pipeline.setup.proposal import ProposedSource
from pipeline.sources.origin import OtherType, Pick


class AddedTable(BaseModel):
    rows: int
    key: list[str]
    write: str
    columns: dict[str, dict[str, Any]]
    decided: list[str]
    undecided: list[str]


class Added(BaseModel):
    dataset: str
    files: list[str]
    notes: list[str]
    tables: dict[str, AddedTable]


@quoting_if(lambda: True)  # Nothing is marked yet, and nothing is logged.
def add(
    workspace: Workspace,
    name: str,
    location: str,
    *,
    key: Sequence[str] = (),
    timezone: str | None = None,
    settings: dict[str, Any] | None = None,
    pick: Pick | None = None,
    progress: Callable[[str], None] = lambda activity: None,
) -> Added:
    """It writes nothing unless all goes well, and overwrites nothing."""
    check_dataset_name(name)
    for folder in (f"datasets/{name}", f"expectations/{name}"):
        if (workspace.root / folder).exists():
            raise Invalid(f"{folder} already exists, and nothing was changed.", "Choose another name.")
    try:
        TypeAdapter(Zone | None).validate_python(timezone)
    except ValidationError:
        raise Invalid(f"There is no time zone {timezone}.", "Name one such as Europe/Berlin.") from None

    def explored(given: dict[str, Any]) -> list[ProposedSource]:
        try:
            return explore(workspace, name, location, given, pick or Pick(), key, timezone, progress)
        except OtherType as other:
            return explored(given | other.settings)

    try:
        sources = explored(settings or {})
    except Failure as failure:
        advice = failure.advice.in_add if isinstance(failure.advice, Advice) else failure.advice
        raise type(failure)(failure.message, advice) from failure

    hidden: dict[str, str] = {}
    for source in sources:
        hidden |= _set_secrets_aside(workspace, source.name, source.origin.settings)
    definition, text = f"datasets/{name}/dataset.yml", dataset_text(sources)
    Document(definition, text).parse(DatasetSettings)
    files = {definition: text}
    if name not in workspace.settings.datasets:
        files["lockgate.yml"] = _enabling(workspace.root, name)
    _write(workspace.root, files, hidden)
    return Added(
        dataset=name,
        files=[definition],
        notes=[note for source in sources for note in source.origin.notes]
        + [f"The source's settings have a secret, so it is kept in .env as {variable}." for variable in hidden],
        tables={
            table.name: AddedTable(
                rows=table.profile.rows,
                key=table.key,
                write=write_mode(source.origin, table),
                columns=table.columns,
                decided=table.decided,
                undecided=table.undecided,
            )
            for source in sources
            for table in source.tables
        },
    )


def _set_secrets_aside(workspace: Workspace, name: str, source: dict[str, Any]) -> dict[str, str]:
    """Replaces the secrets in a source's settings by variables, and returns each variable with its value."""
    hidden: dict[str, str] = {}
    auth = source.get("auth", {})
    in_body = secrets.named_secrets([source.get("body"), auth.get("token_params")])
    places = [
        (source, "url"),
        (source, "path"),
        *secrets.named_secrets(source.get("options")),
        *((source[group], item) for group in ("headers", "params") for item in source.get(group, ())),
        *((holder, item) for holder, item in in_body if isinstance(holder[item], str)),  # A variable is always text.
        *((auth, item) for item in auth if item != "token_params"),
    ]
    for holder, setting in places:
        value = str(holder.get(setting, ""))
        is_secret = secrets.scrub(value) != value or (
            setting not in ("url", "token_url", "credentials_in") and secrets.SECRET_NAME.search(setting)
        )
        if is_secret and "${" not in value:
            variable = f"{name}_{snake(setting)}".upper()
            while variable in workspace.environment or variable in hidden:
                variable += "_NEW"
            hidden[variable], holder[setting] = value, f"${{{variable}}}"
    return hidden


def _enabling(root: Path, name: str) -> str:
    """The text of `lockgate.yml`, with one more dataset."""
    text = read_text(root, root / "lockgate.yml")
    if (settings := yaml_text.content(text)) is None:
        return f"{text}\ndatasets: [{yaml_text.flow(name)}]\n"
    settings.setdefault("datasets", []).append(name)
    if (edited := yaml_text.rewritten(text, settings)) is None:
        raise Invalid(
            "lockgate.yml is written in a way that cannot be edited safely, and nothing was changed.",
            f"List {name} under datasets there, and add it again.",
        )
    return edited


def _write(root: Path, files: dict[str, str], hidden: dict[str, str]) -> None:
    for variable, value in hidden.items():
        (root / ".env").touch(0o600)
        set_key(root / ".env", variable, value)
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text, encoding="utf-8")
