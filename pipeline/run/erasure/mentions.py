"""Takes what names one record out of run records, the changelog's entries and the logs."""

import json
import re
from collections.abc import Collection, Iterator, Mapping

from pipeline.profiles import Profile
from pipeline.records import SQL_TEST, Decision, Example, Finding, RunRecord
from pipeline.report import prose
from pipeline.report.log_rewriting import LogLine
from pipeline.secrets import MASK
from pipeline.store.state import Summary
from pipeline.values import Row
from pipeline.wording import LONGEST_VALUE, SHOWN_VALUE, one_line, shown, spelt_out

_INSTANCE = re.compile(rf", such as {SHOWN_VALUE}(?: to {SHOWN_VALUE})?")


class Mentions:
    def __init__(
        self,
        names: Mapping[str, list[Row]],
        values: Collection[str],
        cells: Collection[object] = (),
        *,
        in_any_test: bool = False,
    ) -> None:
        """`names` has, per table, the sets of cells that each name the record. `values` are texts that only it has.

        `cells` are all its values, with numbers as numbers. A learned check may have quoted any as an instance.
        A SQL test's rows may be made from it without naming it, so with `in_any_test` they all count.
        """
        self._names = {table: [name for name in found if name] for table, found in names.items()}
        self._phrases = {table: [_phrases(name) for name in found] for table, found in self._names.items()}
        keys = [shown(value) for found in names.values() for name in found for value in name.values()]
        self._in_test = re.compile("" if in_any_test else rf" is {_any_of(keys)}(?:, |$)")
        self._numbers = {cell for cell in cells if isinstance(cell, int | float)}
        self._instances = {_without_time_marks(spelt_out(cell)) for cell in cells}
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self._values = re.compile(rf"(?<!\w){_any_of(spellings)}(?!\w)")

    def out_of_text(self, text: str, table: str | None) -> str:
        """`table` is the one that the text is about. In an unrelated table an equal value is somebody else's."""
        if table and table not in self._names:
            return text
        for phrases in self._phrases.get(table or "", ()):
            if all(phrase.search(text) for phrase in phrases):
                for phrase in phrases:
                    text = phrase.sub(rf"\1{MASK}", text)
        return self._values.sub(MASK, _INSTANCE.sub(self._drop_if_own, text))

    def _drop_if_own(self, instance: re.Match[str]) -> str:
        return "" if self._instances & {_without_time_marks(value) for value in instance.groups("")} else instance[0]

    def out_of_line(self, line: LogLine) -> str | None:
        """None if the whole line is about the record."""
        if (line.check, line.part) == (SQL_TEST, "example") and self._in_test.search(line.text):
            return None
        names = self._phrases.get(line.table or "", ()) if line.part == "example" else ()
        is_named = any(all(phrase.search(line.text) for phrase in phrases) for phrases in names)
        return None if is_named else self.out_of_text(line.text, line.table)

    def out_of_record(self, record: RunRecord) -> RunRecord:
        decision = record.decision and self.out_of_decision(record.decision)
        findings = [self.out_of_finding(finding) for finding in record.findings]
        return record.model_copy(update={"decision": decision, "findings": findings})

    def out_of_finding(self, finding: Finding) -> Finding:
        finding = finding.model_copy(deep=True)
        for field in ("message", "summary", "topic", "advice"):
            setattr(finding, field, self.out_of_text(getattr(finding, field), finding.table))
        for bar in finding.distribution.bars if finding.distribution else ():
            bar.label = self.out_of_text(bar.label, finding.table)
        finding.examples = [row for row in finding.examples if not self._is_named(row, finding)]
        for row in finding.examples:
            for cells in (row.key, row.values):
                texts = {name: value for name, value in cells.items() if isinstance(value, str)}
                cells.update({name: self.out_of_text(text, finding.table) for name, text in texts.items()})
        return finding

    def out_of_decision(self, decision: Decision) -> Decision:
        return decision.model_copy(update={"note": self.out_of_text(decision.note, None)})

    def _is_named(self, row: Example, finding: Finding) -> bool:
        if finding.check == SQL_TEST:
            return bool(self._in_test.search(prose.example(row)))
        return any(name.items() <= (row.key | row.values).items() for name in self._names.get(finding.table or "", ()))

    def out_of_profile(self, profile: Profile) -> Profile:
        return profile.without_values(self._values.search, self._numbers)

    def out_of_summary(self, summary: Summary) -> Summary:
        summary = summary.model_copy(deep=True)
        summary.decision = summary.decision and self.out_of_decision(summary.decision)
        summary.warnings = [self.out_of_text(text, None) for text in summary.warnings]
        summary.notes = [self.out_of_text(text, None) for text in summary.notes]
        summary.reword_reasons(self.out_of_text)
        return summary


def _without_time_marks(text: str) -> str:
    return text.replace("T", " ").replace("Z", "")


def _spellings(value: str) -> Iterator[str]:
    """Each way in which a message may have written it: whole or cut short, and escaped or not."""
    for text in (value, value[:LONGEST_VALUE]):
        yield from (text, one_line(text), shown(text)[1:-1], json.dumps(text)[1:-1], repr(text)[1:-1])


def _any_of(texts: Collection[str]) -> str:
    """A pattern that prefers the longest. Without texts it matches nothing."""
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return f"(?:{choices})" if choices else "(?!)"


def _phrases(cells: Row) -> list[re.Pattern[str]]:
    """For each cell, how reasons and examples write it: `id 7` or `id is 7`. The group is all before the value."""
    return [
        re.compile(rf"((?<!\w){re.escape(one_line(column))} (?:is )?){re.escape(shown(value))}(?!\w|\.\d)")
        for column, value in cells.items()
    ]
