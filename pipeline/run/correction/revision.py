"""Turns what a steward asks for one table into corrections, and lists the rows that must be taken up for them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.definition.schema import OWN_KEY
from pipeline.errors import Invalid, require_known
from pipeline.records import Decision
from pipeline.rows.content_keys import content_of
from pipeline.run.correction.table_rows import TableRows
from pipeline.sources.pull import UNREADABLE
from pipeline.store.correcting.correctable_rows import Subject
from pipeline.store.correcting.corrected_rows import DISMISSED, PUBLISHED, SET_ASIDE
from pipeline.store.correcting.corrections import Action, Correction, SentCells
from pipeline.store.erasing.kept_rows import Patterns
from pipeline.values import Row, as_text
from pipeline.wording import shown

_LINES_NAMED = 10
_WITHOUT_EFFECT = {
    "set": "Setting {column} would only make the row a copy of another. Dismiss it instead.",
    "replace": "No row of {table} has that value in {column}, neither published nor in quarantine.",
    "waive": "There is nothing to waive, as this is not so for the row by itself: {rule}.",
    "dismiss": "The row cannot be found by what its source sends. Run the dataset with --full first.",
}


@dataclass(frozen=True)
class Edit:
    """What a steward wants for one row."""

    subject: Subject
    values: Mapping[str, str | None] = field(default_factory=dict)
    # For each rule to waive, words of its reason.
    waive: Sequence[str] = ()
    dismiss: bool = False
    # The line of a handed-back file that asks for it.
    place: str = ""


@contextmanager
def at_place(place: str) -> Iterator[None]:
    """Puts a file's line before the message of any refusal inside."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{place}: {error.message}" if place else error.message, error.advice) from None


def fault_list(faults: Sequence[str]) -> str:
    lines = list(dict.fromkeys(faults))
    if len(lines) > _LINES_NAMED:
        lines[_LINES_NAMED:] = [f"and {len(lines) - _LINES_NAMED:,} more"]
    return "\n".join(lines)


class Revision:
    """The corrections that one command adds to a table or withdraws. It refuses what is plainly wrong at once.

    `present` are the table's corrections in force, and `numbers` yields the numbers for new ones.
    """

    def __init__(self, rows: TableRows, present: list[Correction], decision: Decision, numbers: Iterator[int]) -> None:
        self.rows, self._table, self._present = rows, rows.table, present
        self._decision, self._numbers = decision, numbers
        self.added: list[Correction] = []
        self.withdrawn: list[Correction] = []
        # By a new correction's number, the line that asked for it.
        self.places: dict[int, str] = {}
        # The sensitive values that the steward has typed, or that the named rows have.
        self.secrets: set[str] = set()
        # It only follows another table's replacement, and need not apply to any row yet.
        self.may_be_idle = False
        self._sensitive = self._table.sensitive & self._table.inputs.keys()
        self._by_subject: dict[tuple[object, ...], Correction] = {}
        self._subjects: list[Subject] = []
        self._patterns: Patterns = []

    def edit(self, edits: Sequence[Edit]) -> None:
        for edit, sent in zip(edits, self.rows.as_sent([edit.subject for edit in edits]), strict=True):
            with at_place(edit.place):
                self._edit(edit, sent)

    def _edit(self, edit: Edit, sent: SentCells) -> None:
        subject, before = edit.subject, len(self.added)
        if not sent:
            raise Invalid("Cleaning no longer makes a row of that record.", "Run the dataset with --full.")
        if UNREADABLE in subject.record and not edit.dismiss:
            raise Invalid("That line is no proper row, so its cells cannot be trusted.", "It can only be dismissed.")
        row = {"row_match": self._identity(subject, sent), "unsafe_columns": sorted(self.rows.unsafe_columns(subject))}
        if edit.dismiss:
            self._add("dismiss", **row)
        for name, text in edit.values.items():
            new, value = self._new_value(name, text)
            is_unfit = any(cause.check == "cast" and cause.column == name for cause in subject.causes)
            if is_unfit or value != subject.values[name]:
                self._add("set", column_name=name, wrong_value=sent[name], new_value=new, **row)
        for words in edit.waive:
            reason, columns = self._rule(words, subject)
            seen = self._identity(subject, sent) | {name: sent[name] for name in columns if name in sent}
            self._add("waive", rule=reason, **row | {"row_match": seen})
        self.places |= {correction.number: edit.place for correction in self.added[before:]}
        self._subjects.append(subject)
        self._note_secrets(sent, subject.values)

    def _add(self, action: Action, **fields: Any) -> None:
        made = {"corrected_by": self._decision.by, "corrected_at": self._decision.at}
        correction = Correction(number=0, table_name=self.rows.name, action=action, **fields | made)
        first = self._by_subject.setdefault(correction.subject, correction)
        if first is correction:
            self.added.append(correction.model_copy(update={"number": next(self._numbers)}))
        elif first.new_value != correction.new_value:
            raise Invalid(
                f"An exact copy of this row is given another {correction.column_name}.",
                "No correction can tell the two apart, so give them the same.",
            )

    def _new_value(self, name: str, text: str | None) -> tuple[str | None, object]:
        require_known("column", name, self._table.inputs)
        new, value = self.rows.cast(name, text)
        if new is None and name in self._table.required:
            raise Invalid(f"{name} is required, so it cannot be empty.")
        self._note_secrets({name: text})
        return new, value

    def _key_in(self, sent: SentCells) -> tuple[str | None, ...]:
        return tuple(sent.get(name) for name in self._table.key)

    @cached_property
    def _shared_keys(self) -> set[tuple[str | None, ...]]:
        """The keys that the source gives to several records."""
        keys = Counter(self._key_in(sent) for subject, sent in self.rows.unpublished if subject.fate == SET_ASIDE)
        by_content = (
            c.row_match for c in self._present if c.action != "waive" and c.row_match.keys() - self._table.key
        )
        return {key for key, rows in keys.items() if rows > 1}.union(map(self._key_in, by_content))

    def _identity(self, subject: Subject, sent: SentCells) -> SentCells:
        """The cells by which a correction knows its row: the key if that tells it apart, and otherwise all."""
        key = self._key_in(sent)
        if None in key or subject.is_ambiguous or key in self._shared_keys:
            return sent
        return dict(zip(self._table.key, key, strict=True))

    def _rule(self, words: str, subject: Subject) -> tuple[str, list[str]]:
        """The reason that has these words, and the columns that its rule looks at. The row's own reasons come first."""
        rules = {rule.cause.summary: rule.columns for rule in self.rows.rules if rule.columns}
        own = {cause.summary: rules.get(cause.summary, []) for cause in subject.causes if cause.may_be_waived}
        for known in (own, rules):
            found = [words] if words in known else [reason for reason in known if words.casefold() in reason.casefold()]
            if len(found) > 1:
                raise Invalid(f"Several rules have the words {shown(words)}: {'; '.join(found)}.")
            if found:
                return found[0], known[found[0]]
        if firm := [cause.summary for cause in subject.causes if words.casefold() in cause.summary.casefold()]:
            raise Invalid(
                f"This cannot be waived, as analysts rely on the contract: {firm[0]}.",
                "Set another value, or dismiss the row.",
            )
        advice = f"This row can be excused from: {'; '.join(own)}." if own else ""
        raise Invalid(f"No rule has the words {shown(words)}.", advice)

    def replace(self, name: str, wrong: str | None, right: str | None) -> None:
        new, _ = self._new_value(name, right)
        old = wrong and wrong.strip()
        with suppress(Invalid):  # The wrong value need not fit its type.
            old, value = self.rows.cast(name, wrong)
            self._patterns.append({name: value})
        if old == new:
            raise Invalid("The wrong value and the right one are the same.")
        self._note_secrets({name: wrong})
        self._add("replace", column_name=name, wrong_value=old, new_value=new)
        # A correction sees only what the source sends, so those that gave the wrong value must give the right one.
        for earlier in self._present:
            if earlier.column_name == name and earlier.new_value == old and earlier.wrong_value != old:
                kept = earlier.model_dump(include={"row_match", "column_name", "wrong_value", "unsafe_columns"})
                self._add(earlier.action, new_value=new, **kept)

    def placed(self, correction: Correction, message: str) -> str:
        return f"{place}: {message}" if (place := self.places.get(correction.number)) else message

    def without_effect(self, idle: Sequence[Correction]) -> list[str]:
        """A fault for each new correction that applies to no row. Of a replacement's, one that applies will do."""
        is_replacement = not self.places
        if self.may_be_idle or (is_replacement and len(idle) < len(self.added)):
            return []
        return [
            self.placed(c, _WITHOUT_EFFECT[c.action].format(table=c.table_name, column=c.column_name, rule=c.rule))
            for c in idle
        ]

    def try_on_stopped_rows(self) -> None:
        """Tries the new corrections on a stopped run's rows, which no plan can replay. Its change set must be open."""
        added, ended = {correction.number: correction for correction in self.added}, set(self.ended)
        in_force = [correction for correction in self._present if correction.number not in ended] + self.added
        idle, faults = dict(added), []
        for marks, broken in self.rows.tried(self._taken_up + self.rows.stored.published(self._patterns), in_force):
            for correction in (added[number] for number in marks if number in added):
                idle.pop(correction.number, None)
                faults += [
                    self.placed(correction, f"The new value is no good: {rule.cause.summary}.")
                    for rule in broken
                    if correction.column_name in rule.columns and rule.severity != "warn"
                ]
        if faults := faults + self.without_effect(list(idle.values())):
            raise Invalid(fault_list(faults))

    def withdraw(self, corrections: list[Correction]) -> None:
        self.withdrawn += corrections
        found = self.rows.stored.corrected_by({correction.number for correction in corrections})
        self._subjects += found
        self._note_secrets(*(subject.values for subject in found), *(c.conditions for c in corrections))

    def _note_secrets(self, *rows: Row) -> None:
        self.secrets.update(as_text(row.get(name)) or "" for row in rows for name in self._sensitive)

    @property
    def ended(self) -> list[int]:
        """The corrections that are withdrawn, or that a new one takes the place of."""
        renewed = {correction.subject for correction in self.added}
        replaced = [correction for correction in self._present if correction.subject in renewed]
        return [correction.number for correction in self.withdrawn + replaced]

    @cached_property
    def _taken_up(self) -> list[Subject]:
        """The rows that were named, and the unpublished ones to which a new correction applies."""
        wanted = defaultdict(set)
        for conditions in (correction.conditions for correction in self.added):
            wanted[tuple(conditions)].add(tuple(conditions.values()))
        return self._subjects + [
            subject
            for subject, sent in (self.rows.unpublished if wanted else ())
            if sent and any(tuple(map(sent.get, names)) in values for names, values in wanted.items())
        ]

    @property
    def entries(self) -> list[str]:
        return [subject.entry or "" for subject in self._taken_up if subject.fate == SET_ASIDE]

    @property
    def dismissed(self) -> list[str]:
        return [subject.entry or "" for subject in self._taken_up if subject.fate == DISMISSED]

    @property
    def published(self) -> str:
        """The condition for the published rows to take up. A row that is set aside may have an earlier self there."""
        keys = [self.rows.key_of(subject) for subject in self._subjects if subject.fate != DISMISSED]
        if self._table.is_keyless:
            contents = {content_of(s.values[OWN_KEY]) for s in self._subjects if s.fate == PUBLISHED and self.added}
            return self.rows.stored.like_any(self._patterns + keys, contents)
        return self.rows.stored.like_any(self._patterns + keys)
