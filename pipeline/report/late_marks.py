"""Takes out of earlier reports what they would not have quoted, had today's columns been marked sensitive then.

It goes by where a text stands and not by values, since a run that was stopped quotes values that production never had.
"""

import json
import re
from collections.abc import Container

from pipeline.definition.dataset import Dataset
from pipeline.definition.literals import as_authored
from pipeline.places import Place
from pipeline.quoting import WITHHELD, masked, masked_note
from pipeline.records import SQL_TEST, Finding, RunRecord
from pipeline.report.logs import LogLine
from pipeline.secrets import MASK
from pipeline.store.journal import Journal
from pipeline.store.state import Summary
from pipeline.values import digest
from pipeline.wording import SHOWN_VALUE, one_line, shown

# The marks that the logs, the run records and the changelog are known to respect.
_NOTE = "masked"
_CELL = re.compile(rf"(?<= )(?:{SHOWN_VALUE}|true|false)(?=, |: | \(|$)")
_ONLY_A_PLACE = re.compile(r'[^"]*\.\w+, (table )?(line|row|record) \d+')
_UNKNOWN_PARENT = re.compile(rf" {SHOWN_VALUE}(?=( with .+)? is not in \w+( \(|$))")
# What a learned check, a table's rule or freshness adds to its summary.
_INSTANCE = re.compile(
    rf"(, such as |: its [\w ]+ is |: found |\. It dates from |: (?:{SHOWN_VALUE}|[Tt]rue|[Ff]alse)\.( |$)).*"
)
_NEW_COLUMN = re.compile(r"(?<=The source has a new column: ).*")
_COUNTED = re.compile(r"(.*?)( \([\d,]+ rows?\))?", re.DOTALL)


class LateMarks:
    def __init__(self, dataset: Dataset, journal: Journal) -> None:
        self._dataset, self._journal = dataset, journal
        self._earlier: dict[str, list[str]] = json.loads(journal.note(_NOTE) or "{}")
        self.columns = {name: sorted(table.sensitive) for name, table in dataset.tables.items() if table.sensitive}
        # Those with a new mark.
        self.tables = {name for name, marks in self.columns.items() if {*marks} - {*self._earlier.get(name, ())}}
        # Values of theirs that a steward has quoted in the note of a correction.
        self.in_notes: list[str] = []

    def note_as_applied(self) -> None:
        if self.columns != self._earlier:
            self._journal.set_note(_NOTE, json.dumps(self.columns))

    def _was_open(self, table: str | None) -> bool:
        """Whether text from outside was quoted whole, and would no longer be."""
        opened = self.tables - self._earlier.keys()
        is_cleaned = any(self._dataset.tables[name].clean for name in opened)
        return bool(opened) and (not self._earlier or (table in opened if table else is_cleaned))

    def _safe_columns(self, table: str, place: str | None) -> set[str]:
        """In a line of a CSV file or a sheet, a marked value may have slipped into any column."""
        if place and not Place.from_stored(place).has_named_fields:
            return set()
        return self._dataset.tables[table].columns.keys() - self.columns[table]

    def _out_of_message(self, text: str, table: str | None, check: str) -> str:
        if self._was_open(table):
            if check == "run":
                return WITHHELD
            if check == "source":
                return self._out_of_warning(text)
            if check == "cleaning" and " failed the cleaning check" not in text and (told := _COUNTED.fullmatch(text)):
                return as_authored(told[1], self._dataset.code) + (told[2] or "")
            text = _NEW_COLUMN.sub(MASK, text)
        return _INSTANCE.sub(".", _UNKNOWN_PARENT.sub("", text)) if table in self.tables else text

    def _out_of_warning(self, text: str) -> str:
        name, _, words = text.partition(": ")
        source = self._dataset.settings.sources.get(name)
        return f"{name}: {as_authored(words, self._dataset.code)}" if source and source.functions else text

    def _may_advise(self, table: str | None, check: str) -> bool:
        """A dataset's code may word the advice on an error, and that on a changed header names what it found."""
        return not (self._was_open(table) and check in ("run", "column_added", "column_missing"))

    def out_of_line(self, line: LogLine) -> str | None:
        text, part, table, check = line
        if part == "gist" and (table in self.tables or self._was_open(table)):
            return WITHHELD
        if part == "message":
            return self._out_of_message(text, table, check)
        if part == "advice" and not self._may_advise(table, check):
            return None
        if part == "example" and check == SQL_TEST and self.tables:
            return _CELL.sub(shown(MASK), text)
        if part == "example" and table and table in self.tables and not _ONLY_A_PLACE.fullmatch(text):
            safe = self._safe_columns(table, text.rpartition(" (")[2][:-1] if text.endswith(")") else None)
            kept = tuple(
                f"{gap}{one_line(name)} {verb}" for name in safe for gap in (", ", ": ") for verb in ("", "is ")
            )
            return _CELL.sub(lambda cell: cell[0] if f", {text[: cell.start()]}".endswith(kept) else shown(MASK), text)
        return text if part else self.out_of_note(text)

    def out_of_note(self, note: str) -> str:
        return masked_note(note, self.in_notes)

    def out_of_record(self, record: RunRecord) -> RunRecord:
        record = record.model_copy(deep=True)
        for finding in record.findings:
            self.mask(finding)
        if record.decision:
            record.decision.note = self.out_of_note(record.decision.note)
        return record

    def mask(self, finding: Finding) -> None:
        table, check = finding.table, finding.check
        finding.message = self._out_of_message(finding.message, table, check)
        finding.summary = self._out_of_message(finding.summary, table, check)
        if self._was_open(table) or table in self.tables:
            finding.topic = digest(finding.topic)
        if not self._may_advise(table, check):
            finding.advice = ""
        for row in finding.examples if check == SQL_TEST and self.tables else ():
            row.values = masked(row.values, row.values)
        if table and table in self.tables:
            finding.distribution = None
            for row in finding.examples:
                hidden = (row.key | row.values).keys() - self._safe_columns(table, row.place)
                row.key, row.values = masked(row.key, hidden), masked(row.values, hidden)

    def out_of_summary(self, summary: Summary, own_reasons: Container[str]) -> Summary:
        """`own_reasons` are those for quarantine that are known not to come from a cleaning function."""

        def out_of_reason(reason: str, table: str) -> str:
            may_quote = table in self.tables and self._was_open(table) and self._dataset.tables[table].clean
            return as_authored(reason, self._dataset.code) if may_quote and reason not in own_reasons else reason

        summary = summary.model_copy(deep=True)
        summary.reword_reasons(out_of_reason)
        if summary.decision:
            summary.decision.note = self.out_of_note(summary.decision.note)
        if self.tables - self._earlier.keys():
            summary.notes = [_NEW_COLUMN.sub(MASK, text) for text in summary.notes]
            summary.warnings = [_NEW_COLUMN.sub(MASK, self._out_of_warning(text)) for text in summary.warnings]
        return summary
