"""Making and withdrawing corrections. Each call publishes one version, or changes nothing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from pathlib import Path

from pipeline.definition.dataset import Dataset
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid, require_known
from pipeline.quoting import masked_note
from pipeline.records import Decision, RunRecord
from pipeline.run.correction.correction_plan import CorrectionPlan
from pipeline.run.correction.revision import Edit, Revision
from pipeline.run.correction.table_rows import TableRows
from pipeline.run.session import Session
from pipeline.steward.decisions import decide, require_published_definitions
from pipeline.steward.edited_file import read_edits
from pipeline.steward.stopped_runs import require_first_version, require_stopped, stopped_changes
from pipeline.store.correcting.corrections import read_corrections
from pipeline.store.shapes import CORRECTIONS


class _Revisions(dict[str, Revision]):
    """By table. Each is begun when it is first asked for."""

    def __init__(self, session: Session, decision: Decision, stopped: bool) -> None:
        self.dataset, self._production, self._decision = session.dataset, session.production, decision
        self.present = read_corrections(session.db, session.db.published(CORRECTIONS.name))
        self._numbers = count(session.production.state().surrogates.get(CORRECTIONS.name, 0) + 1)
        self._stopped = None
        if stopped:
            session.db.open_change_set(require_stopped(session.production))
            self._stopped = stopped_changes(session.production)

    def __missing__(self, table: str) -> Revision:
        rows = TableRows(self.dataset, self._production, table, self._stopped)
        own = [correction for correction in self.present if correction.table_name == table]
        return self.setdefault(table, Revision(rows, own, self._decision, self._numbers))


def _revise(
    workspace: Workspace, dataset: str, note: str, ask: Callable[[_Revisions], None], stopped: bool = False
) -> RunRecord:
    """With `stopped`, the rows are those of the latest run that is held or blocked."""

    def work(session: Session, decision: Decision) -> RunRecord:
        require_first_version(session.production)
        # Otherwise the correction would also publish an edit that no run has checked.
        require_published_definitions(session, session.dataset.tables)
        revisions = _Revisions(session, decision, stopped)
        ask(revisions)
        changed = [revision for revision in revisions.values() if revision.added or revision.withdrawn]
        if not changed:
            raise Invalid("There is nothing to correct: every value is as it was.")
        if stopped:
            for revision in changed:
                revision.try_on_stopped_rows()
        secrets = {text for revision in changed for text in revision.secrets}
        decision.note = masked_note(note, secrets)
        return session.run(CorrectionPlan(changed, decision).plan)

    return decide(workspace, dataset, note, work)


def correct_row(
    workspace: Workspace,
    dataset: str,
    table: str,
    key: Sequence[str],
    note: str,
    *,
    entry: str | None = None,
    values: Mapping[str, str | None] = {},
    waive: Sequence[str] = (),
    dismiss: bool = False,
    stopped: bool = False,
) -> RunRecord:
    """An `entry` of quarantine names the row in place of its key."""
    if dismiss and (values or waive):
        raise Invalid("A row that is dismissed needs no new value and no waiver.")
    if not (dismiss or values or waive):
        raise Invalid("Give a new value or a rule to waive, or dismiss the row.")
    if bool(key) == bool(entry):
        raise Invalid("Name the row either by its key or by its entry in quarantine.")

    def ask(revisions: _Revisions) -> None:
        subject = revisions[table].rows.find(key, entry)
        revisions[table].edit([Edit(subject, values, waive, dismiss)])

    return _revise(workspace, dataset, note, ask, stopped)


def replace_value(
    workspace: Workspace,
    dataset: str,
    table: str,
    column: str,
    wrong: str | None,
    right: str | None,
    note: str,
    *,
    stopped: bool = False,
) -> RunRecord:
    def ask(revisions: _Revisions) -> None:
        revisions[table].replace(column, wrong, right)
        # Otherwise the rows that refer to the wrong value would lose their parent, now or in a later pull.
        for child, name in _referring(revisions.dataset, table, column):
            revisions[child].replace(name, wrong, right)
            revisions[child].may_be_idle = child != table

    return _revise(workspace, dataset, note, ask, stopped)


def _referring(dataset: Dataset, table: str, column: str) -> list[tuple[str, str]]:
    """The tables and columns, other than those of models, that refer to this column, directly or not."""
    found = [(table, column)]
    for parent in found:  # It grows meanwhile.
        for child, settings in dataset.tables.items():
            for key in () if settings.model else settings.references:
                for name, in_parent in key.pairs.items():
                    if (key.parent, in_parent) == parent and (child, name) not in found:
                        found.append((child, name))
    return found[1:]


def correct_from_file(
    workspace: Workspace,
    dataset: str,
    table: str | None,
    path: Path,
    note: str,
    *,
    name: str = "",
    stopped: bool = False,
) -> RunRecord:
    """A download of quarantine needs no `table`, as each line names its own. `name` is an uploaded file's real name."""

    def ask(revisions: _Revisions) -> None:
        require_known("table", table, revisions.dataset.tables)
        found = read_edits(
            workspace, revisions.dataset, (path, name or path.name), table, lambda own: revisions[own].rows
        )
        for own, edits in found.items():
            revisions[own].edit(edits)

    return _revise(workspace, dataset, note, ask, stopped)


def withdraw(workspace: Workspace, dataset: str, numbers: Collection[int], note: str) -> RunRecord:
    if not numbers:
        raise Invalid("Choose the corrections to withdraw.")

    def ask(revisions: _Revisions) -> None:
        chosen = [correction for correction in revisions.present if correction.number in numbers]
        if unknown := set(numbers).difference(correction.number for correction in chosen):
            raise Invalid(
                f"{dataset} has no correction {min(unknown)} in force.", f"`lockgate corrections {dataset}` lists them."
            )
        for table in dict.fromkeys(correction.table_name for correction in chosen):
            revisions[table].withdraw([correction for correction in chosen if correction.table_name == table])

    return _revise(workspace, dataset, note, ask)
