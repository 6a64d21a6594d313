"""The edit of one table whose source has other columns than it had."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pipeline.checks.check import Check
from pipeline.checks.drift import column_added, column_missing, column_retyped, retyped_columns
from pipeline.definition.dataset import Dataset
from pipeline.definition.schema import SourceColumn
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import safe_names
from pipeline.rows.evidence import stated_sides
from pipeline.setup.adoption.comparing import Comparison, Reading
from pipeline.setup.adoption.delivery import Delivery
from pipeline.setup.adoption.dependents import mentions, of_one_type, rules_about, users_of
from pipeline.setup.adoption.edits import Addition, Choices, Edit
from pipeline.setup.adoption.renames import Question, Renames
from pipeline.setup.column_profile import Circumstances, ColumnProfile
from pipeline.setup.doubts import doubts
from pipeline.setup.names import distinct
from pipeline.setup.profile import TableProfile, profile
from pipeline.setup.proposal import column_settings
from pipeline.sources.pull import UNREADABLE, Chunk
from pipeline.store.production import Production
from pipeline.store.state import TableState
from pipeline.values import NOTES, ColumnType
from pipeline.wording import percent, suggestion

# With fewer unfit values than these shares, the values are at fault and not the type.
_TO_WIDEN, _TO_TEXT = 0.05, 0.5
_WIDER: dict[ColumnType, tuple[ColumnType, ...]] = {
    "integer": ("decimal", "float"),
    "decimal": ("float",),
    "date": ("local_timestamp", "timestamp"),
    "local_timestamp": ("timestamp",),
}
_HELD = "The next run is held for approval."


def _holding_both(old: ColumnType, new: ColumnType) -> ColumnType:
    return old if old == new or old in _WIDER.get(new, ()) else new if new in _WIDER.get(old, ()) else "text"


class TableEdit:
    def __init__(
        self, workspace: Workspace, dataset: Dataset, name: str, delivery: Delivery, production: Production, edit: Edit
    ) -> None:
        self._workspace, self._dataset, self._name, self._table = workspace, dataset, name, dataset.tables[name]
        self._delivery, self._edit, self._account = delivery, edit, edit.account
        self._source = dataset.settings.sources[self._table.source]
        self._state = production.state().tables.get(name, TableState())
        self._comparison = Comparison(dataset, name, delivery, production)
        self._expected = {column.name: column for column in self._table.source_columns}
        # The same after the edit.
        self._expects = dict(self._expected)
        self._rereads_files = self._source.is_drop_folder(workspace) and self._table.write != "mirror"

    def make(self, choices: Choices) -> dict[str, str]:
        """Returns each renamed column's new name. A table is edited in whole or not at all."""
        new = [name for name in self._delivery.columns if name not in self._expected]
        if self._has_unsafe_names(new):
            return {}
        questions = self._questions(choices, new)
        self._account.questions += [question for question in questions if question.options]
        answers = {question.column: question.answer for question in questions if not question.is_open}
        renamed = {old: name for old, name in answers.items() if name and name != old}
        dropped = [old for old, name in answers.items() if name is None]
        obstacles = list(self._obstacles(renamed, dropped))
        self._account.for_engineer += obstacles
        # Its own name may now stand for other values, which are as new as any.
        freed = [old for old in answers if answers[old] != old and old in self._delivery.newest]
        added = [name for name in (*new, *freed) if name not in answers.values()]
        added = added if self._is_on(column_added) else []
        skipped = [name for name in added if name in dropped or choices.find(choices.skipped, self._name, name)]
        if obstacles or len(answers) < len(questions):
            return {}
        reasons = {question.column: question.reason for question in questions}
        self._rename(renamed, reasons)
        self._drop(dropped, reasons)
        staying = {old: renamed.get(old, old) for old in self._expected if old not in dropped}
        unfit = {} if self._table.clean else self._unfit(staying)
        published = [] if self._table.clean else [name for name in added if name not in skipped]
        found = self._profile([*published, *(staying[self._table.inputs[column]] for column in unfit)])
        self._add(added, {name: found.columns[name] for name in published}, dropped)
        self._retype(unfit, staying, found)
        self._account.notes += (f"{self._name}: {doubt}" for doubt in doubts(TableProfile(found.columns, found.rows)))
        self._write_expects(renamed)
        return renamed

    def _is_on(self, check: Check) -> bool:
        return check.setting(self._dataset, self._name).severity != "off"

    def _say(self, change: str) -> None:
        self._account.changes.append(f"{self._name}: {change}")

    def _has_unsafe_names(self, new: Sequence[str]) -> bool:
        """What looks like a column's name may be a sensitive value, which must not get into the definition."""
        dataset, delivery = self._dataset, self._delivery
        if not any(dataset.tables[other].sensitive for other in dataset.tables_of(self._table.source)):
            return False
        found = [name for name in self._expected if name in delivery.newest]
        shown = safe_names(delivery.columns, found, {name: not c.optional for name, c in self._expected.items()})
        # A header that has some expected name, and values under a new one, is no row.
        if all(name in shown or (found and "." not in name and any(delivery.sampled(name))) for name in new):
            return False
        self._account.for_engineer.append(
            f"{self._name}: the source's new column names may be sensitive values, as when a file lacks its header."
            f" Look at the source, and correct it or {dataset.file}."
        )
        return True

    def _questions(self, choices: Choices, new: Sequence[str]) -> list[Question]:
        present, stated = list(self._delivery.newest), {}
        for old in self._expected:
            if said := choices.find(choices.renamed, self._name, old, *self._fed_by(old)):
                stated[old] = name = choices.renamed[said]
                if name is not None and name not in present:
                    raise Invalid(f"The source of {self._name} has no column {name}. {suggestion(name, present)}")
        absent = [name for name in self._expected if name not in present]
        questions = Renames(self._name, self._table, self._comparison, stated).questions(
            present, absent, [name for name in new if name in present]
        )
        for name in present:
            if name in self._expected and not self._expected[name].optional and not self._delivery.always_has(name):
                self._account.notes.append(
                    f"{self._name}: an earlier file or pull lacks {name}, and the newest has it. Correct that one, or"
                    f" discard it with `lockgate reject {self._dataset.name}`."
                )

        def matters(question: Question) -> bool:
            """A column that may be absent is followed only to a new name."""
            may_be_absent = self._expected[question.column].optional or not self._is_on(column_missing)
            return not may_be_absent or question.column in (*stated, *present) or question.is_likely_renamed

        return list(filter(matters, questions))

    def _fed_by(self, origin: str) -> list[str]:
        return [column for column, given in self._table.inputs.items() if given == origin]

    def _obstacles(self, renamed: Mapping[str, str], dropped: Sequence[str]) -> Iterator[str]:
        name, clean, file = self._name, self._table.clean, self._dataset.file
        if clean:
            function = f"{clean} in {self._dataset.code.folder}/{clean.partition('.')[0]}.py"
            for old, new in renamed.items():
                yield (
                    f"{name}: the source renamed {old} to {new}. Have {function} read {new}, and put that name in place"
                    f" of {old} under tables.{name}.expects in {file}."
                )
            for old in dropped:
                yield (
                    f"{name}: the source no longer has {old}. Have {function} do without it, and remove it from"
                    f" tables.{name}.expects in {file}, and from its columns if it is published."
                )
            return
        cursor = self._source.cursor_columns([self._table.stream]).get(self._table.stream)
        for old in dropped:
            users = [user for column in self._fed_by(old) for user in users_of(self._dataset, name, column)]
            if users := users + [f"sources.{self._table.source}.cursor"] * (old == cursor):
                yield (
                    f"{name}: the source no longer has {old}, which is needed by {', '.join(users)}. Change that, and"
                    " adopt again."
                )

    def _may_come_again(self, name: str) -> bool:
        """In a file or pull that waits, or in a drop folder's old files, which `--full` reads again."""
        return name not in self._delivery.newest and (self._rereads_files or name in self._delivery.columns)

    def _rename(self, renamed: Mapping[str, str], reasons: Mapping[str, str]) -> None:
        self._expects = {
            renamed.get(old, old): column.model_copy(update={"name": renamed.get(old, old)})
            for old, column in self._expects.items()
        }
        for old, new in renamed.items():
            for column in self._fed_by(old):
                formerly = [*self._table.columns[column].formerly, *[old] * self._may_come_again(old)]
                settings = {
                    "from": None if new == column else new,
                    "formerly": [n for n in formerly if n != new] or None,
                }
                self._edit.set(self._name, column, settings)
                self._say(f"{column} keeps its name and values, and now comes from {new} ({reasons[old]}).")
            if not self._fed_by(old):
                self._say(f"{old} is now called {new}, and stays unpublished.")
                self._forget(old)
            if old in self._delivery.newest and self._state.quarantined:
                self._account.notes.append(
                    f"{self._name}: records in quarantine have their values under the old names. If one is not sent"
                    f" again and is then published, its {old} is wrong. See `lockgate quarantine {self._dataset.name}`."
                )

    def _forget(self, old: str) -> None:
        if self._may_come_again(old):
            self._expects[old] = SourceColumn(name=old, optional=True)

    def _drop(self, dropped: Sequence[str], reasons: Mapping[str, str]) -> None:
        for old in dropped:
            self._expects.pop(old, None)
            self._forget(old)
            why = f"the source no longer has {old}" + (f" ({reasons[old]})" if reasons[old] else "")
            for column in self._fed_by(old):
                del self._edit.columns(self._name)[column]
                self._say(f"{column} is dropped, since {why}. {_HELD * bool(self._state.rows)}".strip())
                dashboard = self._workspace.root / self._dataset.code.folder / "dashboard.yml"
                if dashboard.exists() and mentions(dashboard.read_text(errors="replace"), column):
                    self._account.notes.append(
                        f"{self._name}: {self._dataset.code.folder}/dashboard.yml names {column}."
                    )
            if not self._fed_by(old):
                self._say(f"{why}, which was not published.")

    def _declared_otherwise(self, staying: Mapping[str, str]) -> dict[str, str]:
        """The columns whose declared type has changed, by their old names, with that type."""
        kinds = {old: self._delivery.newest.get(name, "") for old, name in staying.items()}
        changed = retyped_columns(self._table, kinds, self._state.source_types) if self._is_on(column_retyped) else {}
        return {old: kinds[old] for old in changed}

    def _unfit(self, staying: Mapping[str, str]) -> dict[str, Reading]:
        """The columns that may need another type."""
        declared, readings = self._declared_otherwise(staying), {}
        for column, old in self._table.inputs.items():
            if staying.get(old) in self._delivery.newest and self._table.columns[column].type != "text":
                reading = self._comparison.reading(staying[old], column)
                if old in declared or (reading.unfit_share >= _TO_WIDEN and len(reading.unfit) > 1):
                    readings[column] = reading
        return readings

    def _profile(self, names: Sequence[str]) -> TableProfile:
        delivery = self._delivery

        def read(_: object) -> Iterator[Chunk]:
            for chunk in delivery.spool if names else ():
                wanted = [name for name in chunk.records.column_names if name in (*names, UNREADABLE, *NOTES)]
                yield replace(chunk, records=chunk.records.select(wanted))

        stated, folder = stated_sides(*self._source.locale), self._workspace.root / "staging"
        circumstances = Circumstances(not delivery.is_delimited, self._timezone, stated, folder)
        declared = {name: delivery.columns[name] for name in names}
        found = profile(read, declared, circumstances, lambda column: False)
        # A null where other records have an object is no column, yet a run would call it one.
        columns = {name: found.columns.get(name) or ColumnProfile(name, name) for name in names}
        return replace(found, columns=columns, rows=found.rows + found.null_rows)

    @property
    def _timezone(self) -> str | None:
        """The zone that the table gives its times, if it is one."""
        zones = {column.timezone for column in self._table.columns.values() if column.type == "timestamp"} - {None}
        return self._table.timezone or (zones.pop() if len(zones) == 1 else None)

    def _add(self, added: Sequence[str], published: Mapping[str, ColumnProfile], dropped: Sequence[str]) -> None:
        delivery, table = self._delivery, self._table
        copies = self._comparison.copies_of_sensitive(list(published)) if published else {}
        # What comes as a sensitive column goes may well be made from it.
        successor_of = [column for old in dropped for column in self._fed_by(old) if column in table.sensitive]
        taken = {name.lower() for name in table.columns}
        for origin in added:
            is_sparse = delivery.may_omit_nulls and None in delivery.sampled(origin)
            optional = self._rereads_files or is_sparse or not delivery.always_has(origin)
            if not table.clean:
                self._account.additions.append(Addition(name=f"{self._name}.{origin}", is_taken=origin in published))
            if not (column := published.get(origin)):
                self._expects[origin] = SourceColumn(name=origin, optional=optional)
                how = f" To publish it, an engineer has {table.clean} return it, and adds it to the table's columns."
                self._say(f"{origin} is accepted, and not published.{how * bool(table.clean)}")
                continue
            [column.name] = distinct([column.name], taken)
            taken.add(column.name)
            settings = column_settings(column, loose_name=False, timezone=self._timezone)
            namesakes = [name for name in sorted(table.sensitive) if f"_{name.lower()}_" in f"_{column.name}_"]
            because = [
                *(f"it has the values of {copies[origin]}" for _ in {origin} & copies.keys()),
                *(f"it may be made from {name}" for name in (*namesakes, *successor_of)),
                *["it looks like personal data"] * column.sensitive,
            ]
            self._edit.set(
                self._name, column.name, settings | {"sensitive": bool(because) or None, "optional": optional or None}
            )
            self._expects[origin] = SourceColumn(name=origin)
            marked = f", and marked sensitive since {because[0]}" if because else ""
            self._say(f"{column.name} is added as {column.type}{marked}.")
        for file in {rule.file for rule in self._dataset.suites.get(self._name, ()) if "table_column" in rule.type}:
            if published or dropped:
                self._account.for_engineer.append(
                    f"{self._name}: a rule in {file} lists or counts the columns. Adjust it."
                )

    def _retype(self, unfit: Mapping[str, Reading], staying: Mapping[str, str], found: TableProfile) -> None:
        declared = self._declared_otherwise(staying)
        for old, kind in declared.items():
            self._expects[staying[old]] = self._expects[staying[old]].model_copy(update={"type": kind})
            self._say(f"the source may now declare {staying[old]} as {kind}.")
            if self._table.clean:
                self._account.notes.append(
                    f"{self._name}: have an engineer check what {self._table.clean} makes of {old}."
                )
        for column, reading in unfit.items():
            old, current = self._table.inputs[column], self._table.column_as_cast(column)
            seen = found.columns[staying[old]]
            kind = _holding_both(current.type, seen.type) if seen.filled or seen.declared else current.type
            markers = sorted(seen.markers - set(current.null_markers)) if kind != "text" else []
            share = reading.unfit_share
            is_text = share > _TO_TEXT and reading.has_other_values
            if kind != current.type and (old in declared or kind != "text" or is_text):
                self._change_type(column, kind)
            elif share and not markers:
                self._account.notes.append(
                    f"{self._name}: {percent(share)} of the values of {column} are not of type {current.type}. Their"
                    " rows are set aside, and the type stays."
                )
            if markers:
                self._edit.set(
                    self._name, column, {"null_markers": [*self._table.columns[column].null_markers, *markers]}
                )
                self._say(f"in {column}, {' and '.join(markers)} will mean no value.")

    def _change_type(self, column: str, kind: ColumnType) -> None:
        linked = of_one_type(self._dataset, self._name, column)
        for table, name in linked:
            # The published values need a zone too.
            zone = {"timezone": self._timezone or "UTC"} if kind == "timestamp" else {}
            self._edit.set(table, name, {"type": kind, "format": None} | zone)
            for file in rules_about(self._dataset, table, name):
                self._account.notes.append(f"{table}: have an engineer check that {file} suits {name} as {kind}.")
        others = ", ".join(f"{table}.{name}" for table, name in linked[1:])
        too = f", and so does {others}" if others else ""
        self._say(
            f"{column} changes from {self._table.columns[column].type} to {kind}{too}."
            f" {_HELD * bool(self._state.rows)}".strip()
        )

    def _write_expects(self, renamed: Mapping[str, str]) -> None:
        """Only where the table's columns do not say it all."""
        written, columns = self._edit.content["tables"][self._name], self._edit.columns(self._name)
        fed = {column.get("from", name) if isinstance(column, dict) else name for name, column in columns.items()}
        if not self._table.expects and all(name in fed and not c.type for name, c in self._expects.items()):
            return
        earlier = {
            renamed.get(column.name, column.name): entry
            for column, entry in zip(self._table.expects or (), written.get("expects") or (), strict=True)
        }
        entries = []
        for name, column in self._expects.items():
            entry = {**(earlier[name] if isinstance(earlier.get(name), dict) else {}), "name": name}
            entry |= {"optional": True} if column.optional and name not in fed else {}
            entry |= {"type": column.type} if column.type else {}
            entries.append(entry if len(entry) > 1 or isinstance(earlier.get(name), dict) else name)
        written["expects"] = entries
