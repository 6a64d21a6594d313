"""What becomes of a steward's corrections."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline.checks.check import Check, Measure, check
from pipeline.checks.phases import EndedCorrections
from pipeline.records import EXAMPLES
from pipeline.wording import count, numbers

CORRECTION = Check("correction", "block", "a steward's correction, or its withdrawal, cannot be made as it was given")


@check(
    EndedCorrections,
    "warn",
    "the source has changed or dropped a value that a steward had corrected",
    "Nothing, if the source is right now. Otherwise correct the row again.",
    is_tunable=True,
)
def source_wins(table: EndedCorrections) -> Iterator[Measure]:
    by_column = defaultdict(list)
    for correction, key in table.ended:
        by_column[correction.column_name].append((correction.number, key))
    for column, ended in by_column.items():
        what = f"the {column} that was corrected" if column else "what a rule was waived for"
        yield Measure(
            f"The source wins in {count(len(ended))}, as it no longer sends {what}."
            f" That ends {numbers('correction', [number for number, _ in ended])}.",
            len(ended),
            subject=column or "",
            column=column,
            rows=len(ended),
            examples=[table.example(key) for _, key in ended[:EXAMPLES] if key],
        )
