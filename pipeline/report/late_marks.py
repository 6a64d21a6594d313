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
from pipeline.report.log_rewriting import LogLine
from pipeline.secrets import MASK
from pipeline.store.journal import Journal
from pipeline.store.state import Summary
from pipeline.values import digest
from pipeline.wording import SHOWN_VALUE, one_line, shown

# The marks that the logs, the run records and the changelog are known to respect.
_NOTE = "masked"
# A value in an example row.
_CELL = re.compile(rf"(?<= )(?:{SHOWN_VALUE}|true|false)(?=, |: | \(|$)")
# An example that quotes no cell: orders.csv, line 8
_ONLY_A_PLACE = re.compile(r'[^"]*\.\w+, (table )?(line|row|record) \d+')
# The value in: customer 99 is not in customers
_UNKNOWN_PARENT = re.compile(rf" {SHOWN_VALUE}(?=( with .+)? is not in \w+( \(|$))")
# What a learned check, a table's rule or freshness adds to its summary.
_INSTANCE = re.compile(
    rf"(, such as |: its [\w ]+ is |: found |\. It dates from |: (?:{SHOWN_VALUE}|[Tt]rue|[Ff]alse)\.( |$)).*"
)
_NEW_COLUMN = re.compile(r"(?<=The source has a new column: ).*")
_REASON_AND_COUNT = re.compile(r"(?P<reason>.*?)(?P<count>(?: \([\d,]+ rows?\))?)", re.DOTALL)


class LateMarks:
    def __init__(self, dataset: Dataset, journal: Journal) -> None:
        self._dataset, self._journal = dataset, journal
        self._earlier: dict[str, list[str]] = json.loads(journal.note(_NOTE) or "{}")
        self.columns = {name: sorted(table.sensitive) for name, table in dataset.tables.items() if table.sensitive}
        # The tables with a new mark.
        self.tables = {name for name, marks in self.columns.items() if set(marks) - set(self._earlier.get(name, ()))}
        self._first_marked = self.tables - self._earlier.keys()
        # Their sensitive values that a steward has quoted in the note of a correction.
        self.in_notes: list[str] = []

    def note_as_applied(self) -> None:
        if self.columns != self._earlier:
            self._journal.set_note(_NOTE, json.dumps(self.columns))

    def _was_open(self, table: str | None) -> bool:
        """Whether a finding about this table, or about none, quoted errors in full and would no longer do so."""
        if not self._first_marked:
            return False
        if not self._earlier:
            return True
        if table:
            return table in self._first_marked
        return any(self._dataset.tables[name].clean for name in self._first_marked)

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
            is_rejection = check == "cleaning" and " failed the cleaning check" not in text
            if is_rejection and (told := _REASON_AND_COUNT.fullmatch(text)):
                return as_authored(told["reason"], self._dataset.code) + told["count"]
            text = _NEW_COLUMN.sub(MASK, text)
        return _INSTANCE.sub(".", _UNKNOWN_PARENT.sub("", text)) if table in self.tables else text

    def _out_of_warning(self, text: str) -> str:
        """A source's warning begins with its name. If it runs the dataset's code, that has worded the rest."""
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
            return self._out_of_example(text, table)
        return text if part else self.out_of_note(text)

    def _out_of_example(self, text: str, table: str) -> str:
        """Such as `id 7: total is "free" (orders.csv, line 8)`. A cell stays only behind the name of a safe column."""
        place = text.rpartition(" (")[2][:-1] if text.endswith(")") else None
        safe_labels: list[str] = []
        for name in map(one_line, self._safe_columns(table, place)):
            safe_labels += [f", {name} ", f", {name} is ", f": {name} ", f": {name} is "]

        def unless_safe(cell: re.Match[str]) -> str:
            before = f", {text[: cell.start()]}"
            return cell[0] if before.endswith(tuple(safe_labels)) else shown(MASK)

        return _CELL.sub(unless_safe, text)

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
        if check == SQL_TEST and self.tables:
            for row in finding.examples:
                row.values = masked(row.values, hidden=row.values.keys())
        if table and table in self.tables:
            finding.distribution = None
            for row in finding.examples:
                hidden = (row.key | row.values).keys() - self._safe_columns(table, row.place)
                row.key, row.values = masked(row.key, hidden), masked(row.values, hidden)

    def out_of_summary(self, summary: Summary, own_reasons: Container[str]) -> Summary:
        """`own_reasons` are the reasons for quarantine that Lockgate has worded, and not a cleaning function."""

        def out_of_reason(reason: str, table: str) -> str:
            may_quote = table in self.tables and self._was_open(table) and self._dataset.tables[table].clean
            return as_authored(reason, self._dataset.code) if may_quote and reason not in own_reasons else reason

        summary = summary.model_copy(deep=True)
        summary.reword_reasons(out_of_reason)
        if summary.decision:
            summary.decision.note = self.out_of_note(summary.decision.note)
        if self._first_marked:
            summary.notes = [_NEW_COLUMN.sub(MASK, text) for text in summary.notes]
            summary.warnings = [_NEW_COLUMN.sub(MASK, self._out_of_warning(text)) for text in summary.warnings]
        return summary
