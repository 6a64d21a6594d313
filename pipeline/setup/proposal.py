"""From a table's profile to its definition, with the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import Invalid
from pipeline.setup.column_profile import ColumnProfile
from pipeline.setup.doubts import doubts
from pipeline.setup.names import snake, suggests
from pipeline.setup.profile import TableProfile
from pipeline.sources.origin import Declared, Origin
from pipeline.sources.text import bare
from pipeline.wording import count, suggestion

# With fewer rows, that a column is unique or complete may well be chance.
_MANY_ROWS = 1000


@dataclass
class Proposal:
    name: str
    stream: str
    profile: TableProfile
    declared: Declared
    key: list[str] = field(default_factory=list)
    # Everything under each column in dataset.yml.
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Those of several columns.
    references: list[dict[str, Any]] = field(default_factory=list)
    decided: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)

    def column(self, name: str) -> ColumnProfile:
        return next(column for column in self.profile.columns.values() if column.name == name)


@dataclass
class ProposedSource:
    name: str
    origin: Origin
    tables: list[Proposal]


def propose(
    table: Proposal, asked_key: Sequence[str], *, loose_names: bool, sparse: bool, timezone: str | None
) -> None:
    """`loose_names` says that the source matches names whatever their case, and `sparse` that it leaves out nulls."""
    profile = table.profile
    _choose_key(table, asked_key)
    spellings = [bare(column.original) for column in profile.columns.values()]
    for column in profile.columns.values():
        is_loose = loose_names and spellings.count(bare(column.name)) == 1
        settings = table.columns[column.name] = column_settings(column, loose_name=is_loose, timezone=timezone)
        complete = column.filled == profile.rows
        identifies = column.name.split("_")[-1] == "id" and profile.rows >= _MANY_ROWS
        if complete and column.name not in table.key and (column.original in table.declared.not_null or identifies):
            settings["required"] = True
        if not complete and (sparse or column.sometimes_absent or column.original.startswith("column_")):
            settings["optional"] = True
    _explain(table, timezone)


def column_settings(column: ColumnProfile, *, loose_name: bool, timezone: str | None) -> dict[str, Any]:
    """Those that follow from its own name and values."""
    settings: dict[str, Any] = {"type": column.type}
    if column.name != column.original and not (loose_name and bare(column.original) == bare(column.name)):
        settings["from"] = column.original
    if column.sensitive:
        settings["sensitive"] = True
    if column.type == "timestamp" and (column.lacks_offset or timezone):
        settings["timezone"] = timezone or "UTC"
    if column.markers and column.type != "text":
        settings["null_markers"] = sorted(column.markers)
    return settings


def shortened(settings: dict[str, Any]) -> Any:
    """As a person would write a column."""
    return settings["type"] if len(settings) == 1 else settings


def _choose_key(table: Proposal, asked: Sequence[str]) -> None:
    if asked or table.declared.key:
        _take_key(table, asked)
    else:
        _guess_key(table)


def _take_key(table: Proposal, asked: Sequence[str]) -> None:
    """The one that the user asks for, or else the one that the database declares."""
    profile = table.profile
    names = [column.name for column in profile.columns.values()]
    by_any_name = {spelling: c.name for c in profile.columns.values() for spelling in (c.name, c.original)}
    for name in asked:
        if name not in by_any_name and snake(name) not in names:
            raise Invalid(f"There is no column {name} to use as the key. {suggestion(name, names)}")
    key = [by_any_name.get(name, snake(name)) for name in asked or table.declared.key]
    gaps = ", ".join(name for name in key if table.column(name).filled < profile.rows)
    if gaps and not asked:
        table.decided.append(f"no key: the declared one is sometimes empty in {gaps}, and those rows would be lost")
        return
    if gaps and len(key) > 1:
        table.undecided.append(f"Rows without a value in {gaps} are quarantined, as a key cannot be empty.")
    first = table.column(key[0])
    if len(key) == 1 and not first.filled == len(first.distinct) == profile.rows:
        clashes = count(profile.rows - len(first.distinct))
        table.undecided.append(
            f"{first.name} is empty or repeated in {clashes}. Exact copies count once, and the others are quarantined."
        )
    table.key = key
    table.decided.append(f"key: {', '.join(key)}, as {'you asked' if asked else 'the database declares'}")


def _guess_key(table: Proposal) -> None:
    profile = table.profile
    names = [column.name for column in profile.columns.values()]
    own = {"id", "uuid", "guid", "key", "row_id", *(f"{table.name.removesuffix(s)}_id" for s in ("", "s", "es"))}
    unique = [c.name for c in profile.columns.values() if suggests(c.name, "id") and c.could_be_key(profile.rows)]
    likely = [name for name in unique if name in own or name == names[0] or profile.rows >= _MANY_ROWS]
    table.key = sorted(likely, key=lambda name: name not in own)[:1]
    if table.key:
        table.decided.append(f"key: {table.key[0]}, which is unique and never empty")
        if table.key[0] not in own and profile.rows < _MANY_ROWS:
            table.undecided.append(
                f"{table.key[0]} may be unique by chance. If it can repeat, change key, or a later row will replace"
                " an earlier one."
            )
    else:
        table.decided.append("no key: rows are told apart by their content, and repeated rows are kept")
        hint = (
            f"{unique[0]} is unique so far. If it always is"
            if unique
            else "No column is clearly a key. If some identify a row"
        )
        table.undecided.append(f"{hint}, set key, and edits will count as updates.")


def _explain(table: Proposal, timezone: str | None) -> None:
    def having(setting: str) -> str:
        return ", ".join(name for name, settings in table.columns.items() if settings.get(setting))

    profile = table.profile
    for kind in dict.fromkeys(column.type for column in profile.columns.values()):
        table.decided.append(f"{kind}: {', '.join(c.name for c in profile.columns.values() if c.type == kind)}")
    labels = {
        "required": "required",
        "sensitive": "sensitive, so masked in logs",
        "null_markers": "with words for no value",
    }
    table.decided += [f"{label}: {having(setting)}" for setting, label in labels.items() if having(setting)]
    if spelt := [c.name for c in profile.columns.values() if c.spelling_matters and c.type == "text" and c.kinds]:
        table.decided.append(f"text as at the source, since a cast would change its spelling: {', '.join(spelt)}")
    if having("timezone") and not timezone:
        table.undecided.append(
            f"Some times in {having('timezone')} have a UTC offset and some have none. Those are taken as UTC, so set"
            " timezone if they are not."
        )
    table.undecided += doubts(profile)
