"""The plan of a rollback: a new version whose change set leads back to an earlier one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pipeline.checks.check import Measure
from pipeline.checks.consent import analysts_rows, stranded_by
from pipeline.checks.events import APPEND_ONLY, HAND_EDIT, SOURCE
from pipeline.checks.row_checks import reference, required
from pipeline.checks.thresholds import still_referenced
from pipeline.definition.schema import Table
from pipeline.errors import Invalid, Refused
from pipeline.reasons import orphaned
from pipeline.records import Cause, Decision
from pipeline.run.contract_change import copy_recast
from pipeline.run.plan import Draft, Plan, Run
from pipeline.run.session import Session
from pipeline.run.testing_step import warn_of_what_tests_find
from pipeline.sources.paths import is_url
from pipeline.store import history
from pipeline.store.contracts import contract_of
from pipeline.store.file_ledger import loaded_files
from pipeline.store.hand_edits import mark_as_edited
from pipeline.store.production import Production
from pipeline.store.selections import NEW_OR_UPDATED, everything, without_value
from pipeline.store.shapes import OWN_SHAPES, QUARANTINE
from pipeline.store.staged.orphans import keep_referenced
from pipeline.store.staged.quarantine import count_entries, of_tables
from pipeline.store.state import Progress, SourceState, State, TableState
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.store.table_changes import TableChanges
from pipeline.wording import count


class WayBack:
    """What a rollback restores, and what it leaves. Making one refuses a version that cannot be restored."""

    def __init__(self, production: Production, to: int, remove_appended: bool) -> None:
        db, before, contract = production.db, production.state(), production.contract()
        history.require_version(db, before, to)
        if to == before.version:
            raise Invalid(f"{db.dataset} is already at version {to}.")
        appended = [name for name, shape in contract.tables.items() if shape.append_only and not remove_appended]
        # What derives from a table that stays must stay with it.
        self.left = list(dict.fromkeys([*appended, *contract.downstream(appended)]))
        self.restored = [name for name in contract.tables if name not in self.left]
        self.pasts = {name: history.as_of(db, contract, before, name, to) for name in (*self.restored, *OWN_SHAPES)}
        if (progress := production.progress_at(to)) is None:
            raise Invalid(f"Version {to} of {db.dataset} is no longer retained.")
        self.progress: Progress = progress


def _is_in_place(path: Path) -> bool:
    """By itself, or in its archive."""
    return any(place.is_file() for place in (path, *path.parents))


class Rollback:
    def __init__(self, session: Session, to: int, remove_appended: bool) -> None:
        self._session, self._to, way = session, to, WayBack(session.production, to, remove_appended)
        self._left, self._restored, self._pasts, self._progress = way.left, way.restored, way.pasts, way.progress
        repairs = session.production.state().repairs
        self._edited = [name for name in way.restored if to < repairs.get(name, 0)]

    def plan(self, decision: Decision) -> Plan:
        steps = [self.restore_rows, self.restore_state, self.report_faults, self.try_tests, self.report_lost_files]
        return Plan("rollback", steps, decision, steps_at_commit=[self.unlearn, self.mark_edits])

    def mark_edits(self, state: State) -> None:
        for name in self._edited:
            mark_as_edited(self._session.db, name)

    def unlearn(self, state: State) -> None:
        StoredProfiles(self._session.db).unlearn_after(self._to)

    def restore_rows(self, run: Run, draft: Draft) -> Draft:
        for name, past in self._pasts.items():
            assert past, "a published table has a past"
            run.changes.create(name)
            rows = TableChanges(run.changes, name)
            if past.shape != rows.shape:
                self._recast(rows, past)
            history.restore(rows, past, self._to, of_tables(self._restored) if name in OWN_SHAPES else everything)
        for name, (kept, _, children) in keep_referenced(run.changes, run.changes.contract.tables).items():
            if kept.rows:
                message = f"Kept in {name} because {' or '.join(children)} refers to it: {count(kept.rows)}."
                run.gate.report(still_referenced.finding(Measure(message), name))
        for name in self._restored:
            counts = TableChanges(run.changes, name).counts(0)
            draft = draft.with_counts(name, counts.model_copy(update={"read": counts.inserted + counts.updated}))
        return replace(draft, notes=[f"Rolled back to version {self._to}."])

    def _recast(self, rows: TableChanges, past: history.Past) -> None:
        shape, table = rows.shape, self._session.dataset.tables.get(rows.name)
        if not table or (table.key, table.types) != (shape.key, shape.columns):
            table = Table.model_validate({"from": "history", "key": shape.key, "columns": shape.columns})
        if unfit := copy_recast(rows.db, past.rows, past.shape, table, rows.table):
            problems = "; ".join(f"{column} {problem} in {count(bad.rows)}" for (column, problem), bad in unfit.items())
            raise Refused(
                f"Version {self._to} of {shape.name} does not fit the present contract: {problems}.",
                "Put the old contract back, run and approve that, and then roll back.",
            )

    def restore_state(self, run: Run, draft: Draft) -> Draft:
        quarantined = count_entries(run.changes.db, run.changes.candidate(QUARANTINE.name))
        tables = {}
        for name, present in run.before.tables.items():
            if name in self._left:
                # It may read, or wait for, a table that goes back.
                tables[name] = present.model_copy(update={"recheck": True})
                continue
            rows, nulls = TableChanges(run.changes, name).profile_after(present.rows, present.nulls)
            figures = {
                "rows": rows,
                "nulls": nulls,
                "quarantined": quarantined.get(name, 0),
                "changed_at": present.changed_at,
            }
            if name in run.changes.contract.models_on_history:
                figures["recheck"] = True  # It goes back, and the history that it reads goes on.
            tables[name] = self._progress.tables.get(name, TableState()).model_copy(update=figures)
        sources = {
            name: source.rolled_back_to(self._progress.sources.get(name, SourceState(last_file=0)))
            for name, source in run.before.sources.items()
        }
        return draft.with_state(tables=tables, sources=sources, backfills={}, rolled_back_to=self._to)

    def report_faults(self, run: Run, draft: Draft) -> Draft:
        """A parent may have been erased since, and a column added or made required."""
        for rows in (TableChanges(run.changes, name) for name in self._restored):
            faults = [(orphaned(key), rows.orphans(key)) for key in rows.shape.references]
            faults += [
                (Cause(check="required", column=column, problem="is missing"), NEW_OR_UPDATED & without_value(column))
                for entry in run.changes.contract.dictionary
                if entry.table_name == rows.name and entry.required and (column := entry.column_name)
            ]
            for cause, selection in faults:
                if total := rows.count(selection):
                    fault = Measure(
                        f"{cause.summary} ({count(total)})", column=cause.column, rows=total, severity="warn"
                    )
                    check = reference if cause.check == reference.name else required
                    run.gate.report(check.finding(fault, rows.name))
            for stranded in stranded_by(run.changes, rows.name):
                run.gate.report(analysts_rows.finding(stranded, rows.name))
        for name in self._edited:
            message = f"Version {self._to} is from before a repair, and may bring back what was edited by hand."
            run.gate.report(HAND_EDIT.finding(Measure(message, advice="A run with --full repairs it again."), name))
        if self._left:
            message = f"Left as they are, since --remove-appended was not given: {', '.join(self._left)}."
            run.gate.report(APPEND_ONLY.finding(Measure(message)))
        return draft

    def try_tests(self, run: Run, draft: Draft) -> Draft:
        """Unless the definitions are broken or ahead of production. Then the next run does."""
        with suppress(Invalid):
            dataset = self._session.dataset
            if dataset.tests and contract_of(dataset, run.changes.db, run.workspace.settings) == run.changes.contract:
                return warn_of_what_tests_find(replace(run, definitions=dataset), draft)
        return draft.with_state(tests={})

    def report_lost_files(self, run: Run, draft: Draft) -> Draft:
        """The next run loads the later files again, but only those that are still in place."""
        if not self._restored:
            return draft
        db = run.changes.db
        for name, source in run.before.sources.items():
            kept = {file.digest for file in loaded_files(db, name, draft.state.sources[name].last_file or 0)}
            later = [file.name for file in loaded_files(db, name, source.last_file or 0) if file.digest not in kept]
            if lost := [file for file in dict.fromkeys(later) if not _is_in_place(run.workspace.root / file)]:
                # A rollback must work while a source is down, so it asks no server.
                fate = "will load again only if still there" if all(map(is_url, lost)) else "cannot be found"
                summary = f"{name}: {count(len(lost), 'file')} loaded since version {self._to} {fate}."
                message = f"{summary} Supply again any whose rows you want back: {', '.join(lost)}."
                run.gate.report(SOURCE.finding(Measure(message, summary=summary)))
        return draft
