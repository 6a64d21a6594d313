"""What a load does about edits by hand: with `--full` it repairs them, and otherwise it warns of them."""

from dataclasses import replace

from pipeline.checks.check import Measure
from pipeline.checks.events import HAND_EDIT
from pipeline.records import Counts
from pipeline.run.plan import Draft, Run
from pipeline.store.hand_edits import dropped_by_hand, edit_marks, find_damage
from pipeline.store.salvage import salvage
from pipeline.wording import count

_RESTORE = "Only a backup can put that right."


def _repairs(run: Run) -> bool:
    return run.options.full and not run.options.backfill


def take_stock(run: Run) -> Run:
    """A repair starts from the rows that production really has, and so must its counts."""
    if not _repairs(run):
        return run
    changes, before = run.changes, run.before.model_copy(deep=True)
    changes.damage = find_damage(changes.db, changes.published, before)
    for name, damage in changes.damage.tables.items():
        run.options.progress(name, "saving what was edited by hand")
        salvage(changes, name, before)
        before.repairs[name] = changes.version
        if damage.lacks_history:
            before.horizons[name] = before.version
    return replace(run, before=before)


def report_hand_edits(run: Run, draft: Draft) -> Draft:
    def report(measure: Measure, table: str | None = None) -> None:
        run.gate.report(HAND_EDIT.finding(measure, table))

    damage = run.changes.damage
    if not _repairs(run):
        db, published = run.changes.db, run.changes.published
        edits = dict.fromkeys(edit_marks(db).keys() & published.tables, "edited")
        for name, edit in sorted((edits | dict.fromkeys(dropped_by_hand(db, published), "dropped")).items()):
            report(Measure(f"{name} was {edit} by hand. `lockgate run {run.dataset.name} --full` repairs it."), name)
    for fault in damage.beyond_repair:
        report(Measure(f"{fault} No run can repair that.", advice=_RESTORE))
    for name in damage.views:
        report(Measure(f"The view {damage.describe(name)} This run makes it anew."))
    for name in (name for name in damage.tables if name in run.dataset.tables and name not in draft.failed):
        doubts = _doubts(run, draft, name)
        message = " ".join([damage.describe(name), "This run repairs it" + (" in part." if doubts else "."), *doubts])
        report(Measure(message, advice=_RESTORE if doubts else ""), name)
        if columns := ", ".join(damage.tables[name].foreign_columns):
            advice = "Save what you need of it, or give a renamed column its name back."
            message = f"The repair drops what was added by hand, and its values for good: {columns}."
            report(Measure(message, severity="hold", advice=advice), name)
        if lost := _rows_given_up(run, draft, name):
            advice = "Supply their files again and repeat the repair, or restore a backup. To do without them, approve."
            message = f"After the repair, {name} would still lack at least {count(lost)} that Lockgate had published."
            report(Measure(message, severity="hold", advice=advice), name)
    repaired = ", ".join([*damage.tables, *damage.views])
    return replace(draft, notes=[*draft.notes, f"Repaired after edits by hand: {repaired}."]) if repaired else draft


def _rows_given_up(run: Run, draft: Draft, name: str) -> int:
    """A repair ends the warnings, so it must not pass over a loss. A source that was read whole shows what is due."""
    table, pull = run.dataset.tables[name], draft.pulls.get(name)
    if table.model or (pull and pull.coverage == "complete" and table.source not in run.dataset.live_sources):
        return 0
    return max(run.changes.damage.tables[name].missing_rows - draft.counts.get(name, Counts()).inserted, 0)


def _doubts(run: Run, draft: Draft, name: str) -> list[str]:
    """What the run could not compare with anything."""
    table, counts, pull = run.dataset.tables[name], draft.counts.get(name, Counts()), draft.pulls.get(name)
    origin, doubts = "model" if table.model else "source", []
    if (unseen := draft.table(name).rows - counts.inserted - counts.updated - counts.unchanged) > 0:
        doubts.append(f"Left as found, edits included, as the {origin} did not give them: {count(unseen)}.")
    if table.write != "mirror" or not (table.model or (pull and pull.coverage == "complete")):
        doubts.append(f"A row that was removed stays lost if the {origin} no longer has it.")
    if run.changes.damage.tables[name].lacks_history:
        doubts.append("Its earlier versions stay lost.")
    return doubts
