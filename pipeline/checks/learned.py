"""The checks that nobody has to write. `pipeline.learning` measures, and this makes one finding of each cause."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import Learned, ReviewedPull
from pipeline.definition.tolerances import LEARNED
from pipeline.learning.observations import Anomaly
from pipeline.learning.pictures import distribution
from pipeline.learning.traits import Values
from pipeline.records import EXAMPLES, Example
from pipeline.values import digest, plain

# So many unusual columns in one pull have one cause.
_MANY_COLUMNS = 4
# The traits that a change of null markers brings, and those that any part of a healthy pull may have.
_GAPS = ("empty", "placeholder", "nines")
_NARROWED = ("from ", "heaped", "constant", "mix")


def _graded(table: Learned, anomaly: Anomaly) -> tuple[str, Anomaly] | None:
    """Its severity, with the column that has the strictest setting first. None if all excuse it."""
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
        if not (is_told and anomaly.check in ("volume", "missing_group")) and (graded := _graded(table, anomaly)):
            by_severity.setdefault(graded[0], []).append(graded[1])
    return [cause for anomalies in by_severity.values() for cause in _joined(anomalies)]


def _joined(anomalies: list[Anomaly]) -> list[Anomaly]:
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
    if not (anomalies := [anomaly for anomaly in anomalies if anomaly not in groups]):
        return [max(groups, key=lambda group: group.rows)]
    by_trait: dict[str, list[Anomaly]] = {}
    for anomaly in anomalies:
        by_trait.setdefault(anomaly.trait, []).append(anomaly)
    if len(by_trait) >= _MANY_COLUMNS:
        return [_with_others(anomalies, "Also unusual", "Have the columns shifted, or is this another table?")]
    return [_with_others(alike, "The same goes for", alike[0].guess) for alike in by_trait.values()]


def _with_others(anomalies: list[Anomaly], words: str, guess: str) -> Anomaly:
    first, others = anomalies[0], [name for a in anomalies[1:] for name in (a.column, *a.others) if name]
    return replace(first, guess=f"{words}: {', '.join(others)}. {guess}") if others else first


def _measures(name: str, table: Learned) -> Iterator[Measure]:
    if not table.causes:
        table.causes.extend((pull, _causes(table, pull)) for pull in table.pulls)
    found: dict[tuple[str | None, str], list[tuple[ReviewedPull | None, Anomaly]]] = {}
    for pull, anomalies in [*table.causes, (None, [table.erosion] if table.erosion else [])]:
        for anomaly in (anomaly for anomaly in anomalies if anomaly.check == name):
            found.setdefault((anomaly.column, anomaly.trait), []).append((pull, anomaly))
    for cases in found.values():
        saved = [pull.file.saved for pull, _ in cases if pull and pull.file]
        yield replace(_measure(table, *cases[0], more=len(cases) - 1), pulls=saved)
    if not found:
        yield Measure(failed=0, checked=sum(pull.review.pull.rows for pull in table.pulls))


def _measure(table: Learned, pull: ReviewedPull | None, anomaly: Anomaly, more: int) -> Measure:
    column, where = anomaly.column, ""
    if pull and pull.file and len(table.pulls) > 1:
        where = f"In {pull.file.label}{f' and {more:,} more' * bool(more)}: "
    may_quote = bool(pull and column and _may_quote(table, pull, column))
    opening = where + f"{' and '.join(filter(None, (column, *anomaly.others)))} {anomaly.statement}".lstrip()
    place = f"tables.{table.name}" + (f".columns.{column}" if column else "")
    measure = Measure(
        f"{opening}{anomaly.instance * may_quote}. {anomaly.guess}",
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
    sample, field = pull.review.pull, pull.review.values[column].field
    before, after = (sample.before, sample.after) if anomaly.is_update else (table.published(), sample.new)
    picture = distribution(
        Values(field, before[column]), Values(field, after[column]), of_updates=anomaly.is_update, may_quote=may_quote
    )
    examples: list[Example] = []
    for row in anomaly.places[:EXAMPLES] if _is_in_place(table, pull) and not table.table.is_keyless else ():
        cells = {name: plain(cells[row], table.table.types[name]) for name, cells in after.items()}
        examples.append(table.example(cells, [column] * may_quote))
    rows = anomaly.rows if anomaly.is_update else round(anomaly.rows * sample.inserted / anomaly.among)
    among = anomaly.among if anomaly.is_update else sample.inserted
    return replace(measure, failed=rows, checked=among, rows=rows, examples=examples, distribution=picture)


def _is_in_place(table: Learned, pull: ReviewedPull) -> bool:
    """Whether no sensitive value seems to have strayed into another column."""
    unusual = {name for anomaly in pull.review.anomalies for name in (anomaly.column, *anomaly.others)}
    return not unusual & table.table.sensitive


def _may_quote(table: Learned, pull: ReviewedPull, column: str) -> bool:
    """Beside a sensitive column, unusual text could be anything. Other values have their type to vouch for them."""
    is_typed = table.table.types[column] not in ("text", "json")
    return not table.table.sensitive or (is_typed and column not in table.table.sensitive and _is_in_place(table, pull))


@check(
    Learned,
    "hold",
    "a column of the new rows is unlike anything in its past",
    is_tunable=True,
    family=LEARNED,
    is_per_column=True,
)
def unusual_values(table: Learned) -> Iterator[Measure]:
    return _measures("unusual_values", table)


@check(
    Learned,
    "hold",
    "a column of published rows would change as it never has",
    is_tunable=True,
    family=LEARNED,
    is_per_column=True,
)
def rewritten_values(table: Learned) -> Iterator[Measure]:
    return _measures("rewritten_values", table)


@check(
    Learned,
    "hold",
    "a column is empty in far more rows than it has been",
    is_tunable=True,
    family=LEARNED,
    is_per_column=True,
)
def null_rate(table: Learned) -> Iterator[Measure]:
    return _measures("null_rate", table)


@check(
    Learned,
    "hold",
    "the rows with one label, which has always been there, are missing",
    is_tunable=True,
    family=LEARNED,
    is_per_column=True,
)
def missing_group(table: Learned) -> Iterator[Measure]:
    return _measures("missing_group", table)


@check(
    Learned,
    "hold",
    "the pull has far fewer rows than comparable ones, or far more",
    is_tunable=True,
    family=LEARNED,
    rows=20,
    share=0.5,
)
def volume(table: Learned) -> Iterator[Measure]:
    return _measures("volume", table)


@check(
    Learned,
    "hold",
    "the new rows repeat an earlier pull, or each other, under other keys",
    is_tunable=True,
    family=LEARNED,
)
def repeated_rows(table: Learned) -> Iterator[Measure]:
    return _measures("repeated_rows", table)


@check(
    Learned,
    "hold",
    "the rows that a recent version changed would go back to what they were",
    is_tunable=True,
    family=LEARNED,
)
def reverted_rows(table: Learned) -> Iterator[Measure]:
    return _measures("reverted_rows", table)


@check(Learned, "hold", "the table has shrunk run after run", is_tunable=True, family=LEARNED, rows=20, share=0.15)
def erosion(table: Learned) -> Iterator[Measure]:
    return _measures("erosion", table)


_BY_NAME = {
    entry.name: entry
    for entry in (
        unusual_values,
        rewritten_values,
        null_rate,
        missing_group,
        volume,
        repeated_rows,
        reverted_rows,
        erosion,
    )
}
