"""Writes the table of checks in docs/checks.md. Usage, in a checkout: python -m pipeline.checks.reference"""

import re
from pathlib import Path

from pipeline.checks.catalogue import catalogue
from pipeline.checks.check import Check


def _row(check: Check) -> str:
    tolerance = f", past both {check.rows} rows and {check.share:.0%}" if check.rows and check.share else ""
    when = check.phase.__doc__ if check.phase else "at any time"
    cells = (f"`{check.name}`", check.fails_when, when, f"{check.default or 'quarantine'}{tolerance}")
    return f"| {' | '.join(map(str, cells))} | {'yes' if check.is_tunable else 'no'} |\n"


def with_reference(page: str) -> str:
    table = "| Check | It fails when | It runs | Default | Can be set |\n| --- | --- | --- | --- | --- |\n"
    table += "".join(map(_row, catalogue().values()))
    return re.sub(r"(?s)(<!-- The table is generated.*?-->\n).*(<!-- End)", lambda m: f"{m[1]}\n{table}\n{m[2]}", page)


if __name__ == "__main__":
    path = Path("docs/checks.md")
    path.write_text(with_reference(path.read_text(encoding="utf-8")), encoding="utf-8")
