"""What no rule names: a pull that is far from the last comparable ones."""

from statistics import median

from pipeline.checks.gate import Gate
from pipeline.records import PullProfile
from pipeline.wording import count, percent

COMPARED_RUNS = 10
_FEWEST_RUNS = 5
_ADVICE = "Ask whether something changed at the source."


def judge_trends(gate: Gate, name: str, present: PullProfile, earlier: list[PullProfile]) -> None:
    """Measures from the edge of the earlier range, so that ordinary ups and downs raise nothing."""
    if len(earlier) < _FEWEST_RUNS:
        return
    volumes = [profile.rows for profile in earlier]
    gate.judge(
        "volume",
        name,
        failed=max(0, min(volumes) - present.rows, present.rows - max(volumes)),
        checked=max(min(volumes), present.rows),
        message=f"The pull brought {count(present.rows)}, where {round(median(volumes)):,} are usual.",
        advice=_ADVICE,
    )
    for column, rate in present.null_rates.items():
        rates = [profile.null_rates[column] for profile in earlier if column in profile.null_rates]
        if rate and len(rates) >= _FEWEST_RUNS:
            gate.judge(
                "null_rate",
                name,
                subject=column,
                failed=max(0, round((rate - max(rates)) * present.rows)),
                checked=present.rows,
                column=column,
                message=f"{column} is empty in {percent(rate)} of the rows, where {percent(median(rates))} is usual.",
                advice=_ADVICE,
            )
