"""The plan of a correction: the rows that it concerns go the way of any pull again, and no source is asked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from pipeline.checks.check import Measure
from pipeline.checks.consent import waiting_backfill
from pipeline.checks.correction_checks import CORRECTION
from pipeline.checks.phases import TableResult, WholeChange
from pipeline.definition.schema import Table
from pipeline.records import Decision, Finding
from pipeline.rows.cast import arrow_field
from pipeline.run.comparison import CONFLICT, REWRITE, conclude
from pipeline.run.corrected_table import CorrectedTable
from pipeline.run.correction.revision import Revision, fault_list
from pipeline.run.idle_corrections import end_idle_corrections
from pipeline.run.intake import Intake
from pipeline.run.load import restate_orphans
from pipeline.run.model_table import build_models
from pipeline.run.plan import Draft, Plan, Run
from pipeline.run.pulls import Fetched
from pipeline.run.source_staging import settle_tables
from pipeline.run.source_table import SourceTable
from pipeline.run.steps import in_dependency_order, judge_tables, judge_view_rows
from pipeline.run.testing_step import refuse_what_tests_find
from pipeline.sources.pull import Pull
from pipeline.sources.spool import Spool
from pipeline.store.correcting.corrected_rows import SET_ASIDE, StagedCorrectedRows, outcomes
from pipeline.store.correcting.corrections import end_corrections
from pipeline.store.correcting.revised_rows import BATCH_OF_PUBLISHED, RevisedRows, restore_earlier_selves
from pipeline.store.selections import Scope
from pipeline.store.shapes import CORRECTIONS
from pipeline.store.staged.orphans import keep_referenced
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.store.table_changes import TableChanges
from pipeline.values import NOTES
from pipeline.wording import count, numbers

_STOPPING = ("hold", "block")


class _RevisedTable(CorrectedTable):
    """In place of a pull, it replays the rows that a revision concerns."""

    def __init__(self, revision: Revision, quarantine: StagedQuarantine) -> None:
        super().__init__(quarantine, is_revised=True)
        self._revision = revision
        self._rows = RevisedRows(quarantine, StagedCorrectedRows(quarantine.rows), revision.published)

    def take_up(self, intake: Intake) -> int:
        total = intake.replay(self._rows.corrected_before(self._revision.dismissed), BATCH_OF_PUBLISHED)
        total += intake.replay(self._rows.as_published(), BATCH_OF_PUBLISHED)
        self._rows.keep_fresh()
        return total + intake.replay(self._rows.set_aside(self._revision.entries, self._revision.dismissed))

    def as_compared(self, table: Table) -> Table:
        """A steward may change a row that no pull may, and may make it older."""
        return table.model_copy(update={"write": "merge", "latest_by": None, "only_changes": None})

    def before_comparing(self, intake: Intake, scope: Scope | None) -> int:
        dismissed = super().before_comparing(intake, scope)
        self._rows.forbid_takeovers(REWRITE if self._revision.rows.table.write == "append" else CONFLICT)
        self._rows.keep_cut_off_lines_aside()
        return dismissed

    def settle(self, intake: Intake) -> None:
        super().settle(intake)
        self._rows.delete_lost()


class CorrectionPlan:
    def __init__(self, revisions: Iterable[Revision], decision: Decision) -> None:
        self._revisions = {revision.rows.name: revision for revision in revisions}
        self._decision = decision
        self._added = [correction for revision in self._revisions.values() for correction in revision.added]

    @property
    def plan(self) -> Plan:
        steps = [
            self.record_corrections,
            self.stage_tables,
            self.require_no_orphans,
            restate_orphans,
            self.judge_outcomes,
            judge_tables,
            judge_view_rows,
            refuse_what_tests_find,
            self.leave_no_hold,
            self.mind_waiting_runs,
            self.describe,
        ]
        return Plan("correction", steps, self._decision)

    def record_corrections(self, run: Run, draft: Draft) -> Draft:
        end_corrections(run.changes, [number for revision in self._revisions.values() for number in revision.ended])
        if not self._added:
            return draft
        run.changes.begin(CORRECTIONS.name)
        schema = pa.schema([arrow_field(name, kind) for name, kind in CORRECTIONS.columns.items()])
        rows = [correction.as_stored() | {"note": self._decision.note} for correction in self._added]
        TableChanges(run.changes, CORRECTIONS.name).load(pa.Table.from_pylist(rows, schema))
        last = max(correction.number for correction in self._added)
        return draft.with_state(surrogates={**draft.state.surrogates, CORRECTIONS.name: last})

    def stage_tables(self, run: Run, draft: Draft) -> Draft:
        return in_dependency_order(run, draft, self._stage)

    def _stage(self, run: Run, draft: Draft, circle: Sequence[str]) -> Draft:
        if circle[0] in run.dataset.models:
            return build_models(run, draft, circle)
        tables = {}
        for name in circle:
            nothing = Fetched(Pull(), None, lambda: Spool(run.workspace.staging))
            corrected = partial(_RevisedTable, self._revisions[name]) if name in self._revisions else CorrectedTable
            tables[name] = SourceTable(run, name, nothing, corrected)
        return settle_tables(run, draft, tables, self._revisions, partial(self._conclude, run))

    def _conclude(self, run: Run, draft: Draft, result: TableResult) -> Draft:
        """The learned checks neither judge nor learn from what a steward has decided."""
        if (revision := self._revisions.get(result.name)) and revision.withdrawn:
            result = _with_earlier_selves(run, result)
        told = len(run.gate.findings)
        draft = conclude(run, draft, result)
        run.gate.findings[told:] = [f for f in run.gate.findings[told:] if not self._is_about_pulls(run, f)]
        left = {(finding.table, finding.check, finding.severity) for finding in run.gate.findings}
        run.gate.results = [
            r for r in run.gate.results if r.result not in _STOPPING or (r.table, r.check, r.result) in left
        ]
        return draft

    def _is_about_pulls(self, run: Run, finding: Finding) -> bool:
        """Whether a finding stops runs for their share of bad rows, which says nothing of a few that a steward picked.

        A rule that allows no bad row still counts, and so does one about a column that was just corrected.
        """
        if finding.severity not in _STOPPING:
            return False
        rules = [
            rule for rule in run.dataset.suites.get(finding.table or "", ()) if rule.columns[:1] == [finding.column]
        ]
        broken = [rule for rule in rules if finding.message.startswith(rule.cause.summary)]
        given = {correction.column_name for correction in self._added if correction.table_name == finding.table}
        return all(rule.arguments.get("mostly", 1) < 1 and given.isdisjoint(rule.columns) for rule in broken)

    def require_no_orphans(self, run: Run, draft: Draft) -> Draft:
        for name, (kept, _, children) in keep_referenced(run.changes, list(run.dataset.tables)).items():
            if kept.rows:
                message = (
                    f"{count(kept.rows)} would leave {name}, although rows of {' or '.join(children)} refer to it."
                )
                _refuse(run, name, [message], "Correct or dismiss those rows first.")
        return draft

    def judge_outcomes(self, run: Run, draft: Draft) -> Draft:
        for name, revision in self._revisions.items():
            if name not in draft.failed and revision.added:
                self._judge(run, name, revision)
        end_idle_corrections(run.changes)
        return draft

    def _judge(self, run: Run, name: str, revision: Revision) -> None:
        """A row may stay set aside for what was wrong before, but not for anything that the correction has done."""
        added = {correction.number: correction for correction in revision.added}
        earlier_reasons: dict[object, set[str]] = defaultdict(set)
        for subject in revision.rows.set_aside.values():
            record = frozenset(cell for cell in subject.record.items() if cell[0] not in NOTES)
            earlier_reasons[record].update(cause.summary for cause in subject.causes)
        idle, faults = dict(added), []
        left: Counter[str] = Counter()
        for marks, fate, causes, fields in outcomes(run.changes, name):
            own = [added[number] for number in marks if number in added]
            for correction in own:
                idle.pop(correction.number, None)
            for cause in causes if own and fate == SET_ASIDE else ():
                concerned = revision.rows.table.key if cause.check == "duplicate_key" else cause.columns
                is_about_new_value = any(correction.column_name in concerned for correction in own)
                if is_about_new_value or cause.summary not in earlier_reasons[frozenset(fields.items())]:
                    faults.append(revision.placed(own[0], f"The row would be set aside: {cause.summary}."))
                else:
                    left[cause.summary] += 1
        if not revision.rows.is_stopped:
            faults += revision.without_effect(list(idle.values()))
        if faults:
            run.gate.findings = [finding for finding in run.gate.findings if finding.severity != "quarantine"]
            _refuse(run, name, faults, "")
        for reason, rows in left.most_common():
            message = f"Corrected, but still set aside: {reason} ({count(rows)})"
            run.gate.report(CORRECTION.finding(Measure(message, rows=rows, severity="warn"), name))

    def leave_no_hold(self, run: Run, draft: Draft) -> Draft:
        """What would hold a run refuses a correction, as the steward decided on it without having seen that."""
        for finding in run.gate.findings:
            if finding.severity == "hold":
                finding.severity = "block"
        return draft

    def mind_waiting_runs(self, run: Run, draft: Draft) -> Draft:
        waiting = run.journal.waiting(run.before.version)
        for measure in waiting_backfill.evaluate(WholeChange(run.dataset, "", run.changes, run.before, "", waiting)):
            run.gate.report(waiting_backfill.finding(measure))
        is_stopped = any(revision.rows.is_stopped for revision in self._revisions.values())
        if (waiting or is_stopped) and not run.gate.verdict:
            lost = "Nothing of the blocked run is published yet."
            if waiting:
                lost = f"Run {waiting[0].run} was waiting, and can no longer be published."
            corrected = ", with this correction" if is_stopped else ""
            message = f"{lost} `lockgate run {run.dataset.name}` brings its data again{corrected}."
            run.gate.report(CORRECTION.finding(Measure(message, severity="warn")))
        return draft

    def describe(self, run: Run, draft: Draft) -> Draft:
        """A correction is no sign of life from the source, so it makes no table fresh."""
        for name in run.dataset.tables:
            draft = draft.with_table(name, changed_at=run.state_of(name).changed_at)
        notes = [note for name, revision in self._revisions.items() for note in _notes(name, revision)]
        return replace(draft, notes=notes)


def _with_earlier_selves(run: Run, result: TableResult) -> TableResult:
    """Puts back what was published before a withdrawn correction, and counts those rows as read."""
    restore_earlier_selves(result.rows, run.before)
    now = result.rows.counts(0)
    counts = result.counts.model_copy(update=now.model_dump(include={"inserted", "updated", "unchanged", "deleted"}))
    counts.read += sum(
        getattr(counts, fate) - getattr(result.counts, fate) for fate in ("inserted", "updated", "unchanged")
    )
    return replace(result, counts=counts)


def _refuse(run: Run, table: str, faults: Sequence[str], advice: str) -> None:
    run.gate.report(CORRECTION.finding(Measure(fault_list(faults), advice=advice), table))


def _notes(table: str, revision: Revision) -> list[str]:
    """For the changelog, which has no cell's value."""
    done = {
        "set": "Corrected in {table}: {column} is set",
        "replace": "Corrected in {table}: one value of {column} is replaced",
        "waive": "Waived in {table}: {rule}",
        "dismiss": "Dismissed from {table}",
    }
    alike = defaultdict(list)
    for c in revision.added:
        alike[done[c.action].format(table=table, column=c.column_name, rule=c.rule)].append(c.number)
    notes = [f"{what} ({numbers('correction', own)})." for what, own in alike.items()]
    if withdrawn := [correction.number for correction in revision.withdrawn]:
        notes.append(f"Withdrawn in {table}: {numbers('correction', withdrawn)}.")
    return notes
