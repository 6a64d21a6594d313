"""All the rows that break the rules by which a run was stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from pipeline import store
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.quoting import masked
from pipeline.records import Finding
from pipeline.report.masks import sensitive_columns
from pipeline.steward.runs import find_run, under_review
from pipeline.store.changeset import ChangeSet
from pipeline.store.database import Database
from pipeline.store.production import Production
from pipeline.store.staged import failed_rows
from pipeline.values import ColumnType, Row, as_text


class FailedRule(BaseModel):
    # Its number among those of the run.
    rule: int
    table: str
    message: str
    total: int
    rows: list[Row]


class Failures(BaseModel):
    dataset: str
    run: int
    rules: list[FailedRule]


@dataclass(frozen=True)
class _Listings:
    db: Database
    run: int
    findings: dict[int, Finding]
    hidden: dict[str, set[str]]

    def rows(self, rule: int, start: int = 0, stop: int = 2**62) -> Iterator[Row]:
        origins, table = failed_rows.origins_of(self.db, rule), self.findings[rule].table or ""
        hidden = failed_rows.made_from(origins, self.hidden) if origins else self.hidden.get(table, set())
        return (masked(row, hidden) for row in failed_rows.kept(self.db, rule, start, stop))


@contextmanager
def _listings(
    workspace: Workspace, dataset: str, run: int | None, rule: int | None, reveal: bool
) -> Iterator[_Listings]:
    record = find_run(workspace, dataset, under_review(workspace, dataset, run))
    findings = {found.listing: found for found in record.findings if found.listing and rule in (None, found.listing)}
    if rule and not findings:
        raise Invalid(f"Run {record.run} has no failed rule {rule}.")
    with store.reading(workspace, dataset, record.run) as db:
        production = Production(db)
        changes, _ = ChangeSet.finished(db, production.contract())
        hidden = {} if reveal else sensitive_columns(workspace, production, changes.contract)
        yield _Listings(db, record.number, findings, hidden)


def failures(
    workspace: Workspace,
    dataset: str,
    run: int | None,
    *,
    rule: int | None = None,
    limit: int,
    offset: int = 0,
    reveal: bool = False,
) -> Failures:
    with _listings(workspace, dataset, run, rule, reveal) as listings:
        rules = [
            FailedRule(
                rule=number,
                table=finding.table or "",
                message=finding.message,
                total=failed_rows.count_kept(listings.db, number),
                rows=list(listings.rows(number, offset, offset + limit)),
            )
            for number, finding in listings.findings.items()
        ]
    return Failures(dataset=dataset, run=listings.run, rules=rules)


def export_failures(
    workspace: Workspace, dataset: str, run: int | None, path: Path, *, rule: int | None = None, reveal: bool = False
) -> int:
    from pipeline.steward.writers import write_rows

    with _listings(workspace, dataset, run, rule, reveal) as listings:
        names = dict.fromkeys(
            name for number in listings.findings for row in listings.rows(number, 0, 1) for name in row
        )
        columns: dict[str, ColumnType] = dict.fromkeys(["_table", "_rule", *names], "text")
        rows = (
            [finding.table, finding.message, *(as_text(row.get(name)) for name in names)]
            for number, finding in listings.findings.items()
            for row in listings.rows(number)
        )
        return write_rows(path, columns, rows, for_spreadsheet=True)
