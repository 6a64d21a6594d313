"""changelog.md, rendered from every dataset's ledger. It holds counts, never cell values."""

import heapq
import re
from collections import Counter

from filelock import FileLock

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.report.prose import signed
from pipeline.secrets import scrub
from pipeline.store.production import Entry, Production
from pipeline.store.state import Summary
from pipeline.wording import count, moment, one_line, percent

HEADING = (
    "# Changelog\n\nWhat changed in the data, newest first. Lockgate writes this file anew, so edits to it are lost.\n"
)
_COLUMNS_NAMED = 8


def _read_entries(workspace: Workspace) -> list[Entry]:
    ledgers = []
    for dataset in workspace.defined_datasets:
        with store.reading_changelog(workspace, dataset) as db:
            ledgers.append(list(Production(db).entries()))
    return list(heapq.merge(*ledgers, key=lambda entry: entry.at, reverse=True))


def write_changelog(workspace: Workspace) -> None:
    path = workspace.root / "changelog.md"
    draft = workspace.root / "staging" / "changelog.draft"
    draft.parent.mkdir(exist_ok=True)
    # The ledgers are read under the lock too, or a slower run could overwrite a newer changelog.
    with FileLock(draft.with_suffix(".lock")):
        text = scrub("\n".join([HEADING, *map(_render, _read_entries(workspace))])).encode()
        if not path.exists() or path.read_bytes() != text:
            draft.write_bytes(text)
            draft.replace(path)


def _escaped(words: str) -> str:
    """Keeps users' words from acting as Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", one_line(words))


def versions(entry: Entry) -> str:
    if entry.first_version == entry.version:
        return f"version {entry.version}"
    return f"versions {entry.first_version} to {entry.version}"


def _render(entry: Entry) -> str:
    summary = entry.summary
    lines = [
        f"## {entry.dataset}, {versions(entry)}",
        "",
        f"{entry.since:%Y-%m-%d %H:%M:%S} to {entry.at:%H:%M:%S} UTC" if entry.since else moment(entry.at),
        "",
    ]
    if summary.tables:
        lines += ["| Table | Added | Updated | Removed |", "| --- | ---: | ---: | ---: |"]
        lines += [f"| {name} | {c.inserted:,} | {c.updated:,} | {c.deleted:,} |" for name, c in summary.tables.items()]
        lines.append("")
    for fact in facts(summary):
        lines.append("- " + "<br>".join(map(_escaped, fact.splitlines())))
    return "\n".join(lines) + "\n"


def facts(summary: Summary) -> list[str]:
    found = list(summary.notes)
    if summary.decision:
        found.append(signed("Approved" if summary.kind == "load" else "Done", summary.decision))
    for table, columns in summary.columns.items():
        if columns:
            found.append(f"{table}: {summary.tables[table].updated:,} updated ({_most_changed(columns)})")
    for table, reasons in summary.quarantined.items():
        found += [f"Quarantined in {table}: {reason} ({count(rows)})" for reason, rows in reasons.items()]
    found += [f"Left quarantine in {table}: {count(rows)}" for table, rows in summary.resolved.items()]
    before, after = summary.before, summary.after
    rows, earlier_rows = after.rows + after.quarantined, before.rows + before.quarantined
    if rows or earlier_rows:
        set_aside, set_aside_trend = _share_and_trend(after.quarantined, rows, before.quarantined, earlier_rows)
        empty, empty_trend = _share_and_trend(after.empty_cells, after.cells, before.empty_cells, before.cells)
        found.append(
            f"Missing data: {count(after.quarantined)} in quarantine, {set_aside} of all rows{set_aside_trend};"
            f" {empty} of published cells are empty{empty_trend}."
        )
    return found + [f"Warning: {warning}" for warning in summary.warnings]


def _most_changed(columns: dict[str, int]) -> str:
    named = [f"{column} {rows:,}" for column, rows in Counter(columns).most_common(_COLUMNS_NAMED)]
    if others := len(columns) - len(named):
        named.append(f"and {count(others, 'more column')}")
    return ", ".join(named)


def _share_and_trend(part: int, whole: int, earlier_part: int, earlier_whole: int) -> tuple[str, str]:
    share = part / (whole or 1)
    if not earlier_whole:
        return percent(share), ""
    earlier = earlier_part / earlier_whole
    if percent(share) == percent(earlier):
        return percent(share), " (as before)"
    return percent(share), f" ({'up' if share > earlier else 'down'} from {percent(earlier)})"
