"""The checks that nobody has to write. `pipeline.learning` measures, and this makes one finding of each cause."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pipeline.checks.check import Check, Measure
from pipeline.checks.phases import Learned, ReviewedPull
from pipeline.definition.tolerances import LEARNED
from pipeline.learning.column_values import Values
from pipeline.learning.observations import Anomaly
from pipeline.learning.pictures import distribution
from pipeline.records import EXAMPLES, Example
from pipeline.values import digest, plain

# So many unusual columns in one pull have one cause.
_MANY_COLUMNS = 4
# The traits that a change of null markers brings.
_GAPS = ("empty", "placeholder", "nines")
# The traits that any part of a healthy pull may have.
_NARROWED = ("from ", "heaped", "constant", "mix")


def _graded(table: Learned, anomaly: Anomaly) -> tuple[str, Anomaly] | None:
    """The strictest severity among its columns, and the anomaly with that column first. None if all tolerate it."""
    if anomaly.column in table.emptied and anomaly.trait in _GAPS:
        return None
    check, columns = _BY_NAME[anomaly.check], (anomaly.column, *anomaly.others)
    settings = {column: check.setting(table.dataset, table.name, column) for column in columns}
    for severity in ("block", "hold", "warn"):
        for column, setting in settings.items():
            if setting.severity == severity and not setting.tolerates(anomaly.rows, anomaly.among):
                return severity, replace(anomaly, column=column, others=tuple(c for c in columns if c and c != column))
    return None


def _causes(table: Learned, pull: ReviewedPull) -> list[Anomaly]:
    """Anomalies are only joined if they are equally grave, so that a warning never stands for a hold."""
    by_severity: dict[str, list[Anomaly]] = {}
    for anomaly in pull.review.anomalies:
        # Rows that are missing as they are deleted or set aside have their own checks.
        is_told = table.is_cut or (anomaly.check == "missing_group" and pull.set_aside >= anomaly.rows / 2)
        if is_told and anomaly.check in ("volume", "missing_group"):
            continue
        if graded := _graded(table, anomaly):
            severity, anomaly = graded
            by_severity.setdefault(severity, []).append(anomaly)
    return [cause for anomalies in by_severity.values() for cause in _joined(anomalies)]


def _joined(anomalies: list[Anomaly]) -> list[Anomaly]:
    """One anomaly for each likely cause."""
    if not anomalies:
        return []
    first = anomalies[0]
    if first.check == "volume":
        # A pull's size explains that it has only some of the usual values, but none that are unusual.
        rest = [a for a in anomalies if a.column and a.check != "missing_group" and not a.trait.startswith(_NARROWED)]
        return [first, *_joined(rest)]
    if not first.column:
        return [first]  # What is wrong with the whole pull shows in its columns too.
    groups = [anomaly for anomaly in anomalies if anomaly.check == "missing_group"]
    if len(groups) == len(anomalies):
        return [max(groups, key=lambda group: group.rows)]
    anomalies = [anomaly for anomaly in anomalies if anomaly not in groups]
    by_trait: dict[str, list[Anomaly]] = {}
    for anomaly in anomalies:
        by_trait.setdefault(anomaly.trait, []).append(anomaly)
    if len(by_trait) >= _MANY_COLUMNS:
        return [_with_others(anomalies, "Also unusual", "Have the columns shifted, or is this another table?")]
    return [_with_others(alike, "The same goes for", alike[0].guess) for alike in by_trait.values()]


def _with_others(anomalies: list[Anomaly], words: str, guess: str) -> Anomaly:
    first, *rest = anomalies
    others = [name for anomaly in rest for name in anomaly.columns]
    return replace(first, guess=f"{words}: {', '.join(others)}. {guess}") if others else first


def _measures(name: str, table: Learned) -> Iterator[Measure]:
    if not table.causes:
        table.causes.extend((pull, _causes(table, pull)) for pull in table.pulls)
    found: dict[tuple[str | None, str], list[tuple[ReviewedPull | None, Anomaly]]] = {}
    every: list[tuple[ReviewedPull | None, Anomaly]] = [(pull, a) for pull, causes in table.causes for a in causes]
    if table.erosion:
        every.append((None, table.erosion))
    for pull, anomaly in every:
        if anomaly.check == name:
            found.setdefault((anomaly.column, anomaly.trait), []).append((pull, anomaly))
    for cases in found.values():
        saved = [pull.file.saved for pull, _ in cases if pull and pull.file]
        yield replace(_measure(table, *cases[0], more=len(cases) - 1), pulls=saved)
    if not found:
        yield Measure(failed=0, checked=sum(pull.review.pull.rows for pull in table.pulls))


def _measure(table: Learned, pull: ReviewedPull | None, anomaly: Anomaly, more: int) -> Measure:
    """`more` is the number of further files that show the same."""
    column, opening = anomaly.column, f"{' and '.join(anomaly.columns)} {anomaly.statement}".lstrip()
    if pull and pull.file and len(table.pulls) > 1:
        files = f"{pull.file.label} and {more:,} more" if more else pull.file.label
        opening = f"In {files}: {opening}"
    may_quote = bool(pull and column and _may_quote(table, pull, column))
    instance = anomaly.instance if may_quote else ""
    place = f"tables.{table.name}" + (f".columns.{column}" if column else "")
    measure = Measure(
        f"{opening}{instance}. {anomaly.guess}",
        anomaly.rows,
        anomaly.among,
        subject=column or "",
        column=column,
        advice="If the data is right, publish it: Lockgate then takes it as normal. If not, have it corrected at the"
        f" source.\nTo change this check, put `checks: {{{anomaly.check}: warn}}` (or off, or block) under {place} in"
        f" {table.dataset.file}.",
        summary=f"{opening}.",
        signature=digest(anomaly.trait, anomaly.rows, anomaly.among),
        topic=anomaly.trait,
    )
    if not (pull and column) or anomaly.trait == "vanished":
        return measure
    return _illustrated(measure, table, pull, anomaly, column)


def _illustrated(measure: Measure, table: Learned, pull: ReviewedPull, anomaly: Anomaly, column: str) -> Measure:
    """With example rows, a picture of before and after, and counts for the whole pull in place of the sample's."""
    may_quote = _may_quote(table, pull, column)
    sample, field = pull.review.pull, pull.review.values[column].field
    before, after = (sample.before, sample.after) if anomaly.is_update else (table.published(), sample.new)
    picture = distribution(
        Values(field, before[column]), Values(field, after[column]), of_updates=anomaly.is_update, may_quote=may_quote
    )
    examples: list[Example] = []
    if _is_in_place(table, pull) and not table.table.is_keyless:
        for place in anomaly.places[:EXAMPLES]:
            row = {name: plain(cells[place], table.table.types[name]) for name, cells in after.items()}
            examples.append(table.example(row, [column] if may_quote else []))
    rows = anomaly.rows if anomaly.is_update else round(anomaly.rows * sample.inserted / anomaly.among)
    among = anomaly.among if anomaly.is_update else sample.inserted
    return replace(measure, failed=rows, checked=among, rows=rows, examples=examples, distribution=picture)


def _is_in_place(table: Learned, pull: ReviewedPull) -> bool:
    """Whether no sensitive value seems to have strayed into another column."""
    return pull.review.unusual_columns.isdisjoint(table.table.sensitive)


def _may_quote(table: Learned, pull: ReviewedPull, column: str) -> bool:
    """Beside a sensitive column, unusual text could be anything. Other values have their type to vouch for them."""
    is_typed = table.table.types[column] not in ("text", "json")
    return not table.table.sensitive or (is_typed and column not in table.table.sensitive and _is_in_place(table, pull))


_BY_NAME: dict[str, Check] = {}


def _learned(name: str, fails_when: str, **tuning: Any) -> Check:
    evaluate = partial(_measures, name)
    entry = Check(name, "hold", fails_when, is_tunable=True, family=LEARNED, phase=Learned, evaluate=evaluate, **tuning)
    _BY_NAME[name] = entry
    return entry


unusual_values = _learned(
    "unusual_values", "a column of the new rows is unlike anything in its past", is_per_column=True
)
rewritten_values = _learned(
    "rewritten_values", "a column of published rows would change as it never has", is_per_column=True
)
null_rate = _learned("null_rate", "a column is empty in far more rows than it has been", is_per_column=True)
missing_group = _learned(
    "missing_group", "the rows with one label, which has always been there, are missing", is_per_column=True
)
volume = _learned("volume", "the pull has far fewer rows than comparable ones, or far more", rows=20, share=0.5)
repeated_rows = _learned("repeated_rows", "the new rows repeat an earlier pull, or each other, under other keys")
reverted_rows = _learned("reverted_rows", "the rows that a recent version changed would go back to what they were")
erosion = _learned("erosion", "the table has shrunk run after run", rows=20, share=0.15)
