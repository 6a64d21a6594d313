"""A rollback is a new version whose change set leads back to an earlier one."""

from pipeline.definition.schema import Table
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, Refused
from pipeline.records import Counts, Decision, Finding, RunRecord
from pipeline.run.session import Session
from pipeline.steward.decisions import decide
from pipeline.store import history
from pipeline.store.changeset import ChangeSet, Manifest
from pipeline.store.shapes import QUARANTINE, Shape
from pipeline.store.sql_text import literal, names
from pipeline.store.staged import StagedTable, keep_referenced
from pipeline.store.state import MissingData, Progress, SourceState, State, Summary, TableState
from pipeline.wording import count

# It restores the published contract's rows, so it works even while the definitions are broken.
_ANY_DEFINITIONS = "rollback"


def rollback(workspace: Workspace, dataset: str, to: int, note: str, remove_appended: bool = False) -> RunRecord:
    def work(session: Session, decision: Decision) -> RunRecord:
        undo = _Rollback(session, to, remove_appended)
        record = session.stage(lambda record: undo.stage(record, decision))
        return session.promote(record, _ANY_DEFINITIONS) if record.outcome == "staged" else record

    return decide(workspace, dataset, note, work)


class _Rollback:
    def __init__(self, session: Session, to: int, remove_appended: bool) -> None:
        self.session, self.db, self.to = session, session.db, to
        self.before, self.contract = session.production.state(), session.production.contract()
        history.require_version(self.db, self.before, to)
        if to == self.before.version:
            raise Invalid(f"{self.db.dataset} is already at version {to}.")
        appended = [name for name, shape in self.contract.tables.items() if shape.append_only and not remove_appended]
        # What derives from a table that stays must stay with it.
        self.kept = list(dict.fromkeys([*appended, *self.contract.downstream(appended)]))
        self.restored = [name for name in self.contract.tables if name not in self.kept]
        tables = (*self.restored, QUARANTINE.name)
        self.pasts = {name: history.as_of(self.db, self.contract, self.before, name, to) for name in tables}
        if (progress := session.production.progress_at(to)) is None:
            raise Invalid(f"Version {to} of {self.db.dataset} is no longer retained.")
        self.progress: Progress = progress

    def stage(self, record: RunRecord, decision: Decision) -> str:
        self.db.open_change_set(record.number)
        changes = ChangeSet(self.db, record.number, self.before.version + 1, self.contract, self.contract)
        for name, past in self.pasts.items():
            assert past, "a published table has a past"
            self._restore(changes, name, past)
        for name, (kept, _, children) in keep_referenced(changes, self.contract.tables).items():
            if kept.count:
                message = f"Kept in {name} because {' or '.join(children)} refers to it: {count(kept.count)}."
                record.findings.append(Finding(check="still_referenced", severity="warn", table=name, message=message))
        state = self._state(changes)
        for name in self.restored:
            done = changes.operations(name)
            inserted, updated = done.get("i", 0), done.get("u", 0)
            record.tables[name] = Counts(
                read=inserted + updated, inserted=inserted, updated=updated, deleted=done.get("d", 0)
            )
            record.findings += self._faults(StagedTable(changes, name))
        if self.kept:
            message = f"Left as they are, since --remove-appended was not given: {', '.join(self.kept)}."
            record.findings.append(Finding(check="append_only", severity="warn", message=message))
        record.outcome, record.decision = "staged", decision
        summary = Summary(
            kind="rollback",
            tables={name: counts for name, counts in record.tables.items() if counts.changed},
            before=MissingData.of(self.before),
            after=MissingData.of(state),
            notes=[f"Rolled back to version {self.to}."],
            warnings=[finding.message for finding in record.findings],
        )
        manifest = Manifest(
            run=record.number,
            fingerprint=_ANY_DEFINITIONS,
            state=state,
            contract=self.contract,
            tables=changes.tables,
            summary=summary,
        )
        return changes.finish(manifest)

    def _restore(self, changes: ChangeSet, name: str, past: history.Past) -> None:
        shape, target = changes.shape(name), changes.create(name)
        covered = "1 = 1"
        if shape is QUARANTINE:
            covered = f"p.table_name IN ({', '.join(map(literal, self.restored or ['']))})"
        if past.shape == shape:
            columns = names(shape.columns)
            replaced = f"SELECT {columns} FROM {past.rows} AS p WHERE _until IS NOT NULL AND {covered}"
            self.db.execute(f"INSERT INTO {target} ({columns}) {replaced}")
        else:
            self._recast(past, shape, target)
        changes.index(name)
        rows = StagedTable(changes, name)
        rows.diff([column for column in shape.columns if column not in shape.key])
        rows.add_deletions(f"p._version > {self.to} AND {covered}")
        rows.purge()

    def _recast(self, past: history.Past, shape: Shape, target: str) -> None:
        from pipeline.run.migration import copy_recast

        table = self.session.dataset.tables.get(shape.name)
        if not table or (table.key, {name: column.type for name, column in table.columns.items()}) != (
            shape.key,
            shape.columns,
        ):
            table = Table.model_validate({"from": "history", "key": shape.key, "columns": shape.columns})
        if unfit := copy_recast(self.db, past.rows, past.shape, table, target):
            problems = "; ".join(
                f"{column} {problem} in {count(total)}" for (column, problem), (total, _) in unfit.items()
            )
            raise Refused(
                f"Version {self.to} of {shape.name} does not fit the present contract: {problems}.",
                "Put the old contract back, run and approve that, and then roll back.",
            )

    def _state(self, changes: ChangeSet) -> State:
        sql = f"SELECT table_name, count(*) FROM {changes.candidate(QUARANTINE.name)} AS q GROUP BY table_name"
        quarantined: dict[str, int] = dict(self.db.query(sql))
        tables = {}
        for name, present in self.before.tables.items():
            if name in self.kept:
                # It may read, or wait for, a table that goes back.
                tables[name] = present.model_copy(update={"recheck": True})
                continue
            rows, nulls = StagedTable(changes, name).profile_after(present.rows, present.nulls)
            figures = {
                "rows": rows,
                "nulls": nulls,
                "quarantined": quarantined.get(name, 0),
                "changed_at": present.changed_at,
                "known": None,
            }
            tables[name] = self.progress.tables.get(name, TableState()).model_copy(update=figures)
        sources = {
            name: source.rolled_back_to(self.progress.sources.get(name, SourceState(last_file=0)))
            for name, source in self.before.sources.items()
        }
        return self.before.model_copy(
            update={"tables": tables, "sources": sources, "backfills": {}, "rolled_back_to": self.to}
        )

    def _faults(self, rows: StagedTable) -> list[Finding]:
        """A parent may have been erased since, and a column added or made required."""
        faults = [
            ("reference", column, f"is not in {parent}", rows.orphans(column))
            for column, (parent, _) in rows.shape.references.items()
        ]
        faults += [
            ("required", entry.column_name, "is missing", f"_op <> 'd' AND {names([entry.column_name])} IS NULL")
            for entry in self.contract.dictionary
            if entry.table_name == rows.name and entry.required
        ]
        return [
            Finding(
                check=check,
                severity="warn",
                table=rows.name,
                column=column,
                rows=total,
                message=f"{column} {problem} ({count(total)})",
            )
            for check, column, problem, condition in faults
            if (total := rows.count(condition))
        ]
