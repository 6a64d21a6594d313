"""The text of a new `dataset.yml`."""

from typing import Any

from pipeline.setup.proposal import Proposal, ProposedSource, shortened
from pipeline.setup.scaffold import SCHEMA_FILE
from pipeline.setup.yaml_text import flow
from pipeline.sources.origin import Origin

_WRITES = {
    "merge": "Adds and updates. With mirror, rows that the source no longer has are removed too.",
    "mirror": "Production follows the source, removals included. With merge, nothing is removed.",
}
_KEEP_EMPTY = "Empty text stays apart from no value, as it is at the source."
_SETTINGS = {
    "day_first": "Whether 03/04/2025 is in April.",
    "decimal": "The decimal mark, which says whether 1.234 is about one, or over a thousand.",
}


def write_mode(origin: Origin, table: Proposal) -> str:
    """A database is always whole. An export may be only last month's, unless there is no key to merge by."""
    return "merge" if not origin.is_database and (table.key or origin.is_drop_folder) else "mirror"


def table_settings(source: str, origin: Origin, table: Proposal) -> dict[str, Any]:
    settings = {
        "from": f"{source}.{table.stream}" if table.stream else source,
        "write": write_mode(origin, table),
        "key": table.key,
        "references": table.references,
        "keep_empty": table.profile.keeps_empty,
        "checks": ({"null_rows": "warn"} if table.profile.null_rows else {}) | origin.checks,
        "columns": {column: shortened(settings) for column, settings in table.columns.items()},
    }
    return {name: value for name, value in settings.items() if value}


def _settings_lines(settings: dict[str, Any], comments: dict[str, str]) -> list[str]:
    return [
        f"    {name}: {flow(value)}" + (f"  # {comments[name]}" if name in comments else "")
        for name, value in settings.items()
    ]


def dataset_text(sources: list[ProposedSource]) -> str:
    lines = [f"# yaml-language-server: $schema=../../{SCHEMA_FILE}", "sources:"]
    for source in sources:
        lines += [f"  {flow(source.name)}:", *_settings_lines(source.origin.settings, _SETTINGS)]
    lines += ["", "tables:"]
    for source in sources:
        for table in source.tables:
            settings = table_settings(source.name, source.origin, table)
            columns = settings.pop("columns")
            lines += [
                f"  {flow(table.name)}:",
                *_settings_lines(settings, {"write": _WRITES[settings["write"]], "keep_empty": _KEEP_EMPTY}),
            ]
            if not table.key:
                lines.append("    # No key: rows are told apart by their content, and repeats are kept.")
            lines += [
                "    # freshness: {warn_after: 7d}  # Warn when the source has not changed for so long.",
                "    columns:",
                *(f"      {flow(name)}: {flow(column)}" for name, column in columns.items()),
                "",
            ]
    return "\n".join(lines)
