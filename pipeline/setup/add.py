"""`lockgate add`: a dataset's definition, from its data."""

import io
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from dotenv import set_key
from pydantic import BaseModel, TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from pipeline import secrets
from pipeline.definition.code import Code
from pipeline.definition.dataset import check_dataset_name
from pipeline.definition.schema import DatasetSettings, Zone
from pipeline.definition.settings import Document, read_text
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid
from pipeline.quoting import quoting_if
from pipeline.rows.evidence import stated_sides
from pipeline.setup.column_profile import Circumstances, ColumnProfile
from pipeline.setup.dataset_file import dataset_text, write_mode
from pipeline.setup.links import link
from pipeline.setup.names import distinct, snake, suggests, table_names
from pipeline.setup.profile import profile
from pipeline.setup.proposal import Proposal, ProposedSource, propose
from pipeline.sources.origin import Origin, OtherType, Pick
from pipeline.sources.paths import names_a_file, public
from pipeline.sources.pull import Request
from pipeline.sources.registry import source_types
from pipeline.sources.source import Source
from pipeline.values import utc_now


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

    def explore(given: dict[str, Any]) -> list[ProposedSource]:
        try:
            return _explore(workspace, name, location, given, pick or Pick(), key, timezone, progress)
        except OtherType as other:
            return explore(given | other.settings)

    try:
        sources = explore(settings or {})
    except Failure as failure:
        advice = failure.advice.in_add if isinstance(failure.advice, Advice) else failure.advice
        raise type(failure)(failure.message, advice) from failure

    hidden: dict[str, str] = {}
    for source in sources:
        hidden |= _set_secrets_aside(workspace, source.name, source.origin.settings)
    files = {f"datasets/{name}/dataset.yml": dataset_text(sources)}
    Document(*next(iter(files.items()))).parse(DatasetSettings)
    _write(workspace, name, files, hidden)
    return Added(
        dataset=name,
        files=list(files),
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


def _explore(
    workspace: Workspace,
    name: str,
    location: str,
    settings: dict[str, Any],
    pick: Pick,
    key: Sequence[str],
    timezone: str | None,
    progress: Callable[[str], None],
) -> list[ProposedSource]:
    kind, whole = _recognise(workspace, location, settings)
    if (pick.tables or pick.schemas) and kind.streams != "named":
        raise Invalid(f"--table and --schema are for a database, and {secrets.scrub(location)} is none.")
    if pick.each_file and not kind.reads_files:
        raise Invalid(f"--each-file is for a pattern of files, and {secrets.scrub(location)} is none.")
    request, sources = Request(workspace, name, utc_now(), None, None, {}, Code("", {}), {}), []
    origins = whole.source(kind).divide(replace(whole, pick=pick), request)
    names = table_names(origin.label for origin in origins) if origins[0].label else [name]
    for own, origin, asked in zip(names, origins, _keys_of(names, key), strict=True):
        source = origin.source(kind)
        with source.explore(origin, request):
            try:
                tables = propose_tables(workspace, own, source, origin, progress, key=asked, timezone=timezone)
            except Failure as failure:
                which = f"{origin.settings.get('members') or public(origin.settings['path'])}: " if origin.label else ""
                raise type(failure)(which + failure.message, failure.advice) from failure
        sources.append(ProposedSource(own, origin, tables))
    link([table for source in sources for table in source.tables])
    return sources


def _keys_of(tables: Sequence[str], key: Sequence[str]) -> list[list[str]]:
    """Each table's share of `--key`."""
    if len(tables) == 1:
        return [[name.removeprefix(f"{tables[0]}.") for name in key]]
    for stray in (name for name in key if not any(name.startswith(f"{table}.") for table in tables)):
        raise Invalid(
            f"There are several tables, so write --key {stray} as TABLE.COLUMN.", f"They are {', '.join(tables)}."
        )
    return [[name.removeprefix(f"{table}.") for name in key if name.startswith(f"{table}.")] for table in tables]


def _recognise(workspace: Workspace, location: str, given: dict[str, Any]) -> tuple[type[Source], Origin]:
    # The later types first, since the earlier ones take any path and any URL.
    is_file = given["type"] == "file" if "type" in given else "format" in given or names_a_file(location)
    for kind in reversed([kind for kind in source_types() if kind.reads_files or not is_file]):
        if found := kind.settings_for(location, workspace.root):
            return kind, Origin(found | given)
    raise Invalid(f"No type of source reads {location}.")


def _write_down_guesses(origin: Origin, table: Proposal) -> None:
    """Next month's file may be too short to show them."""
    for setting, side in table.profile.guessed.items():
        origin.settings[setting] = ("," if side else ".") if setting == "decimal" else side
        table.decided.append(f"{setting}: {json.dumps(origin.settings[setting])}, going by the values")


def propose_tables(
    workspace: Workspace,
    name: str,
    source: Source,
    origin: Origin,
    progress: Callable[[str], None],
    *,
    key: Sequence[str] = (),
    timezone: str | None = None,
    taken: Collection[str] = (),
) -> list[Proposal]:
    """For a source that is being explored. No table gets a name that is `taken`."""
    circumstances = Circumstances(
        typed=not origin.is_tabular,
        timezone=timezone,
        stated=stated_sides(*source.locale),
        folder=workspace.root / "staging",
    )
    tables, is_database = [], origin.is_database
    names = distinct(table_names(origin.parts), taken) if is_database else [name]
    for table_name, (stream, part), asked in zip(
        names, origin.parts.items(), _keys_of(list(origin.parts), key), strict=True
    ):
        progress(f"profiling {table_name}")
        stated = {*asked, *map(snake, asked), *part.declared.key}
        stated.update(column for reference in part.declared.references for column in reference.columns)

        def may_be_key(column: ColumnProfile, stated: set[str] = stated) -> bool:
            return suggests(column.name, "id") or bool({column.name, column.original} & stated)

        seen = profile(part.read, part.types, circumstances, may_be_key, part.declared.compounds)
        table = Proposal(table_name, stream, seen, part.declared)
        if table.profile.unreadable and not table.profile.rows:
            raise Failure(f"None of its rows can be read. The first is {table.profile.first_unreadable}.")
        if not is_database and not table.profile.rows:
            raise Failure("It has no rows, so there is nothing to learn its columns' types from.")
        propose(
            table,
            asked,
            loose_names=origin.is_tabular,
            sparse=not is_database and not origin.is_tabular,
            timezone=circumstances.timezone,
        )
        _write_down_guesses(origin, table)
        tables.append(table)
    return tables


def _set_secrets_aside(workspace: Workspace, name: str, source: dict[str, Any]) -> dict[str, str]:
    """Replace them by variables, and return those."""
    hidden, auth = dict[str, str](), source.get("auth", {})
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


def _write(workspace: Workspace, name: str, files: dict[str, str], hidden: dict[str, str]) -> None:
    root = workspace.root
    for variable, value in hidden.items():
        (root / ".env").touch(0o600)
        set_key(root / ".env", variable, value)
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text, encoding="utf-8")
    if name not in workspace.settings.datasets:
        # A round trip, which keeps the user's comments.
        yaml, original = YAML(), read_text(root, root / "lockgate.yml")
        yaml.preserve_quotes, yaml.width = True, 10_000
        if (settings := yaml.load(original)) is None:
            text = f"{original}\ndatasets: [{name}]\n"
        else:
            enabled = settings.setdefault("datasets", CommentedSeq())
            if not enabled:
                enabled.fa.set_flow_style()
            enabled.append(name)
            yaml.dump(settings, buffer := io.StringIO())
            text = buffer.getvalue()
        (root / "lockgate.yml").write_text(text, encoding="utf-8")
