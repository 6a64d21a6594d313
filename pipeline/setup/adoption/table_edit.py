"""The edit of one table whose source has other columns than it had. `follow_columns` has the order of the work."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.checks.drift import column_added, column_missing
from pipeline.definition.schema import SourceColumn
from pipeline.errors import Invalid
from pipeline.quoting import safe_names
from pipeline.setup.adoption.added_columns import add_columns
from pipeline.setup.adoption.changed_types import follow_types
from pipeline.setup.adoption.dependents import mentions, users_of
from pipeline.setup.adoption.drifted_table import DriftedTable
from pipeline.setup.adoption.pending_edit import Choices
from pipeline.setup.adoption.renames import Question, Renames
from pipeline.setup.profile import objects_of
from pipeline.wording import suggestion


def follow_columns(table: DriftedTable, choices: Choices) -> dict[str, str]:
    """Returns each renamed column's new name. A table is edited in whole or not at all."""
    present, new = table.delivery.newest, _new_columns(table)
    if _has_unsafe_names(table, new):
        table.leave_to_engineer(
            "the source's new column names may be sensitive values, as when a file lacks its header. Look at the"
            f" source, and correct it or {table.dataset.file}."
        )
        return {}
    questions = _questions(table, choices, new)
    table.edit.account.questions += [question for question in questions if question.options]
    answers = {question.column: question.answer for question in questions if not question.is_open}
    renamed = {old: name for old, name in answers.items() if name and name != old}
    dropped = [old for old, name in answers.items() if name is None]
    # A name that now stands for other values is as new as any.
    freed = [old for old in (*renamed, *dropped) if old in present]
    added = [name for name in (*new, *freed) if name not in answers.values()] if table.is_on(column_added) else []
    skipped = [name for name in added if name in dropped or choices.find(choices.skipped, table.name, name)]
    obstacles = list(_obstacles(table, renamed, dropped))
    for obstacle in obstacles:
        table.leave_to_engineer(obstacle)
    if obstacles or len(answers) < len(questions):
        return {}

    reasons = {question.column: question.reason for question in questions}
    names = {old: renamed.get(old, old) for old in table.expected if old not in dropped}
    table.expects = {name: table.expected[old].model_copy(update={"name": name}) for old, name in names.items()}
    for old, name in renamed.items():
        _rename(table, old, name, reasons[old])
    for old in dropped:
        _drop(table, old, reasons[old])
    add_columns(table, added, skipped, dropped)
    follow_types(table, {old: name for old, name in names.items() if name in present})
    _write_expects(table, renamed)
    _note_what_else_stops_a_run(table, has_other_columns=bool(dropped) or len(added) > len(skipped))
    return renamed


def _new_columns(table: DriftedTable) -> list[str]:
    """A null where other records have an object is no column of its own."""
    delivery, objects = table.delivery, objects_of(table.delivery.columns)
    new = (name for name in delivery.columns if name not in table.expected)
    return [name for name in new if name not in objects or any(delivery.sampled(name))]


def _has_unsafe_names(table: DriftedTable, new: Sequence[str]) -> bool:
    """What looks like a column's name may be a sensitive value, which must not get into the definition."""
    dataset, delivery = table.dataset, table.delivery
    if not any(dataset.tables[other].sensitive for other in dataset.tables_of(table.settings.source)):
        return False
    found = [name for name in table.expected if name in delivery.newest]
    shown = safe_names(delivery.columns, found, {name: not column.optional for name, column in table.expected.items()})
    # A header that has some expected name, and values under a new one, is no row.
    return not all(name in shown or (found and "." not in name and any(delivery.sampled(name))) for name in new)


def _questions(table: DriftedTable, choices: Choices, new: Sequence[str]) -> list[Question]:
    present, stated = list(table.delivery.newest), {}
    for old in table.expected:
        if said := choices.find(choices.renamed, table.name, old, *table.fed_by(old)):
            stated[old] = name = choices.renamed[said]
            if name is not None and name not in present:
                raise Invalid(f"The source of {table.name} has no column {name}. {suggestion(name, present)}")

    def matters(question: Question) -> bool:
        """A column that may be absent is followed only to a new name."""
        may_be_absent = table.expected[question.column].optional or not table.is_on(column_missing)
        return not may_be_absent or question.column in (*stated, *present) or question.is_likely_renamed

    absent = [name for name in table.expected if name not in present]
    renames = Renames(table.name, table.settings, table.comparison, stated)
    return list(filter(matters, renames.questions(present, absent, [name for name in new if name in present])))


def _obstacles(table: DriftedTable, renamed: Mapping[str, str], dropped: Sequence[str]) -> Iterator[str]:
    dataset, settings = table.dataset, table.settings
    if settings.clean:
        function = f"{settings.clean} in {dataset.code.folder}/{settings.clean.partition('.')[0]}.py"
        expects = f"tables.{table.name}.expects in {dataset.file}"
        for old, new in renamed.items():
            yield f"the source renamed {old} to {new}. Have {function} read {new}, and put that name under {expects}."
        for old in dropped:
            yield (
                f"the source no longer has {old}. Have {function} do without it, and remove it from {expects}, and"
                " from the table's columns if it is published."
            )
        return
    cursor = table.source.cursor_columns([settings.stream]).get(settings.stream)
    for old in dropped:
        users = [user for column in table.fed_by(old) for user in users_of(dataset, table.name, column)]
        if old == cursor:
            users.append(f"sources.{settings.source}.cursor")
        if users:
            yield f"the source no longer has {old}, which is needed by {', '.join(users)}. Change that first."
    reused = [old for old in renamed if old in table.delivery.newest]
    if reused and _has_older_records(table):
        yield (
            f"older files, pulls or quarantined records mean something else by {', '.join(reused)}, and would be read"
            f" wrongly. Clear those away, and set `from` in {dataset.file}."
        )


def _has_older_records(table: DriftedTable) -> bool:
    replaces_all = table.delivery.stream.coverage == "complete" and table.settings.write == "mirror"
    return table.rereads_files or len(table.delivery.batches) > 1 or bool(table.state.quarantined and not replaces_all)


def _may_come_again(table: DriftedTable, name: str) -> bool:
    return name not in table.delivery.newest and (table.rereads_files or name in table.delivery.columns)


def _tolerate(table: DriftedTable, old: str) -> None:
    if _may_come_again(table, old):
        table.expects[old] = SourceColumn(name=old, optional=True)


def _rename(table: DriftedTable, old: str, new: str, reason: str) -> None:
    for column in table.fed_by(old):
        formerly = [name for name in table.settings.columns[column].formerly if name != new]
        if _may_come_again(table, old):
            formerly.append(old)
        table.edit.set(table.name, column, {"from": None if new == column else new, "formerly": formerly or None})
        table.say(f"{column} keeps its name and values, and now comes from {new} ({reason}).")
    if not table.fed_by(old):
        _tolerate(table, old)
        table.say(f"{old} is now called {new}, and stays unpublished.")


def _drop(table: DriftedTable, old: str, reason: str) -> None:
    why = f"the source no longer has {old}" + (f" ({reason})" if reason else "")
    dashboard = f"{table.dataset.code.folder}/dashboard.yml"
    for column in table.fed_by(old):
        for name in table.settings.columns[column].formerly:
            _tolerate(table, name)
        del table.edit.columns(table.name)[column]
        table.say(f"{column} is dropped, since {why}.", is_destructive=True)
        if (table.root / dashboard).exists() and mentions((table.root / dashboard).read_text(errors="replace"), column):
            table.note(f"{dashboard} names {column}.")
    if not table.fed_by(old):
        table.say(f"{why}, which was not published.")
    _tolerate(table, old)


def _write_expects(table: DriftedTable, renamed: Mapping[str, str]) -> None:
    """A table gets `expects` only if its own columns do not say all that is expected of the source."""
    written, columns = table.edit.content["tables"][table.name], table.edit.columns(table.name)
    fed = {column.get("from", name) if isinstance(column, dict) else name for name, column in columns.items()}
    if not table.settings.expects and all(name in fed and not column.type for name, column in table.expects.items()):
        return
    mappings = {
        renamed.get(entry["name"], entry["name"]): entry
        for entry in written.get("expects") or ()
        if isinstance(entry, dict)
    }
    written["expects"] = []
    for name, column in table.expects.items():
        entry = mappings.get(name, {}) | {"name": name}
        if column.optional and name not in fed:
            entry["optional"] = True
        if column.type:
            entry["type"] = column.type
        written["expects"].append(entry if len(entry) > 1 or name in mappings else name)


def _note_what_else_stops_a_run(table: DriftedTable, *, has_other_columns: bool) -> None:
    for name, column in table.expected.items():
        if name in table.delivery.newest and not column.optional and not table.delivery.always_has(name):
            table.note(
                f"an earlier file or pull lacks {name}, and the newest has it. Correct that one, or discard it with"
                f" `lockgate reject {table.dataset.name}`."
            )
    rules = table.dataset.suites.get(table.name, ()) if has_other_columns else ()
    for file in {rule.file for rule in rules if "table_column" in rule.type}:
        table.note(f"an engineer must adjust the rule in {file} about the table's columns.")
