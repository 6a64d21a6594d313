"""Finds the type of source that reads a location, and proposes a table for each part of what is there."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from pipeline import secrets
from pipeline.definition.code import Code
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.rows.evidence import stated_sides
from pipeline.setup.column_profile import Circumstances, ColumnProfile
from pipeline.setup.links import link
from pipeline.setup.names import distinct, snake, suggests, table_names
from pipeline.setup.profile import profile
from pipeline.setup.proposal import Proposal, ProposedSource, propose
from pipeline.sources.origin import Origin, Pick
from pipeline.sources.paths import names_a_file, public
from pipeline.sources.pull import Request
from pipeline.sources.registry import source_types
from pipeline.sources.source import Source
from pipeline.values import utc_now


def explore(
    workspace: Workspace,
    name: str,
    location: str,
    settings: dict[str, Any],
    pick: Pick,
    key: Sequence[str],
    timezone: str | None,
    progress: Callable[[str], None],
) -> list[ProposedSource]:
    """Returns one source, or several where a pattern's files make several tables."""
    kind, whole = _recognise(workspace, location, settings)
    if (pick.tables or pick.schemas) and kind.streams != "named":
        raise Invalid(f"--table and --schema are for a database, and {secrets.scrub(location)} is none.")
    if pick.each_file and not kind.reads_files:
        raise Invalid(f"--each-file is for a pattern of files, and {secrets.scrub(location)} is none.")
    request = Request(workspace, name, utc_now(), None, None, {}, Code("", {}), {})
    origins = whole.source(kind).divide(replace(whole, pick=pick), request)
    names = table_names(origin.label for origin in origins) if origins[0].label else [name]
    sources = []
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
    for name in key:
        if not any(name.startswith(f"{table}.") for table in tables):
            raise Invalid(
                f"There are several tables, so write --key {name} as TABLE.COLUMN.", f"They are {', '.join(tables)}."
            )
    return [[name.removeprefix(f"{table}.") for name in key if name.startswith(f"{table}.")] for table in tables]


def _recognise(workspace: Workspace, location: str, given: dict[str, Any]) -> tuple[type[Source], Origin]:
    is_file = given["type"] == "file" if "type" in given else "format" in given or names_a_file(location)
    # The later types first, since the earlier ones take any path and any URL.
    for kind in reversed([kind for kind in source_types() if kind.reads_files or not is_file]):
        if found := kind.settings_for(location, workspace.root):
            return kind, Origin(found | given)
    raise Invalid(f"No type of source reads {location}.")


def _write_down_guesses(origin: Origin, table: Proposal) -> None:
    """The decimal mark and day order that the values show. Next month's file may be too short to show them."""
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
