"""The text of a new `dataset.yml`."""

import json
import re
from typing import Any

from pipeline.setup.proposal import Proposal
from pipeline.setup.scaffold import SCHEMA_FILE
from pipeline.sources.origin import Origin

_WRITES = {
    "merge": "Adds and updates. With mirror, rows that the source no longer has are removed too.",
    "mirror": "Production follows the source, removals included. With merge, nothing is removed.",
}
_SETTINGS = {
    "day_first": "Whether 03/04/2025 is in April.",
    "decimal": "The decimal mark, which says whether 1.234 is about one, or over a thousand.",
}


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(name)}: {_yaml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_word = isinstance(value, str) and re.fullmatch(r"[^\W\d][\w./]*", value)
    if is_word and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off", "y", "n"):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def write_mode(origin: Origin, table: Proposal) -> str:
    """A database is always whole. An export may be only last month's, unless there is no key to merge by."""
    return "merge" if not origin.is_database and (table.key or origin.is_drop_folder) else "mirror"


def dataset_text(name: str, origin: Origin, tables: list[Proposal]) -> str:
    lines = [f"# yaml-language-server: $schema=../../{SCHEMA_FILE}", "sources:", f"  {_yaml(name)}:"]
    for setting, value in origin.settings.items():
        lines.append(f"    {setting}: {_yaml(value)}" + (f"  # {_SETTINGS[setting]}" if setting in _SETTINGS else ""))
    lines += ["", "tables:"]
    for table in tables:
        mode = write_mode(origin, table)
        lines += [
            f"  {_yaml(table.name)}:",
            f"    from: {_yaml(f'{name}.{table.stream}' if table.stream else name)}",
            f"    write: {mode}  # {_WRITES[mode]}",
            f"    key: {_yaml(table.key)}"
            if table.key
            else "    # No key: rows are told apart by their content, and repeats are kept.",
        ]
        if table.profile.keeps_empty:
            lines.append("    keep_empty: true  # Empty text stays apart from no value, as it is at the source.")
        checks = ({"null_rows": "warn"} if table.profile.null_rows else {}) | origin.checks
        lines += [f"    checks: {_yaml(checks)}"] if checks else []
        lines += [
            "    # freshness: {warn_after: 7d}  # Warn when the source has not changed for so long.",
            "    columns:",
        ]
        for column, settings in table.columns.items():
            lines.append(f"      {_yaml(column)}: {_yaml(settings['type'] if len(settings) == 1 else settings)}")
        lines.append("")
    return "\n".join(lines)
