"""A pull that is far from the last comparable ones. It is measured from the edge of their range."""

from collections.abc import Iterator
from statistics import median

from pipeline.checks.check import Measure, check
from pipeline.checks.phases import History
from pipeline.wording import count, percent

COMPARED_RUNS = 10
_FEWEST_RUNS = 5
_ADVICE = "Ask whether something changed at the source."


@check(
    History,
    "warn",
    "the pull has far fewer rows than the smallest comparable one, or far more than the largest",
    _ADVICE,
    is_tunable=True,
    rows=20,
    share=0.5,
)
def volume(table: History) -> Iterator[Measure]:
    if (pull := table.profile) and len(volumes := [profile.rows for profile in table.earlier]) >= _FEWEST_RUNS:
        yield Measure(
            f"The pull brought {count(pull.rows)}, where {round(median(volumes)):,} are usual.",
            failed=max(0, min(volumes) - pull.rows, pull.rows - max(volumes)),
            checked=max(min(volumes), pull.rows),
        )


@check(
    History,
    "warn",
    "a column's share of empty values is far above its highest in comparable pulls",
    _ADVICE,
    is_tunable=True,
    rows=20,
    share=0.1,
)
def null_rate(table: History) -> Iterator[Measure]:
    for column, rate in table.profile.null_rates.items() if table.profile else ():
        rates = [profile.null_rates[column] for profile in table.earlier if column in profile.null_rates]
        if table.profile and rate and len(rates) >= _FEWEST_RUNS:
            yield Measure(
                f"{column} is empty in {percent(rate)} of the rows, where {percent(median(rates))} is usual.",
                failed=max(0, round((rate - max(rates)) * table.profile.rows)),
                checked=table.profile.rows,
                subject=column,
                column=column,
            )
