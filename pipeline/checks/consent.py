"""Changes that need a steward's consent whatever their rows are like."""

from pipeline.checks.gate import Gate
from pipeline.definition.tolerances import CheckSetting
from pipeline.errors import Refused
from pipeline.records import Finding, RunRecord
from pipeline.store.changeset import ChangeSet
from pipeline.store.footprint import names_needed
from pipeline.store.promotion import would_break
from pipeline.store.staged import StagedTable
from pipeline.values import digest


def judge_contract(gate: Gate, changes: ChangeSet) -> None:
    try:
        changes.db.inventory.require_free(
            names_needed(changes.db, changes.published, changes.contract, changes.version)
        )
    except Refused as taken:
        gate.report(Finding(check="analysts_objects", severity="block", message=taken.message, advice=taken.advice))
    for name, published in changes.published.tables.items():
        shape = changes.contract.tables.get(name)
        if losses := shape.losses(published) if shape else ["the table is dropped"]:
            gate.judge(
                "contract_change",
                name,
                failed=len(losses),
                checked=len(losses),
                message=f"The contract changes: {'; '.join(losses)}.",
                advice="Tell the analysts who use it. The old values stay in the retained versions.",
            )
    if broken := would_break(changes):
        gate.report(
            Finding(
                check="analysts_objects",
                severity="block",
                message=f"The changed contract would break analysts' objects: {', '.join(broken)}.",
                advice=f"Have their owners change or drop them, or undo the change in {gate.dataset.file}.",
            )
        )


def judge_waiting_backfills(gate: Gate, waiting: list[RunRecord]) -> None:
    """No other run covers a backfill, and any version that came before it would leave it unpublishable."""
    for other in [record for record in waiting if record.holds and record.backfill not in ("", gate.record.backfill)][
        :1
    ]:
        run = f"{other.dataset} {other.run}"
        gate.report(
            Finding(
                check="waiting_backfill",
                severity="block",
                message=f"Run {other.run}, a backfill of {other.backfill}, is waiting for a decision.",
                advice=f"Type `lockgate approve {run}`, or `lockgate reject {run}`.",
            )
        )


def judge_any_change(gate: Gate, changes: ChangeSet, rolled_back_to: int | None) -> None:
    always = gate.dataset.settings.approval == "always"
    if not always and rolled_back_to is None:
        return
    # So that the log and the notifications tell one change from another.
    signature = digest(changes.contract.model_dump(), [StagedTable(changes, name).content() for name in changes.tables])
    if rolled_back_to is not None:
        gate.judge(
            "after_rollback",
            None,
            failed=1,
            checked=1,
            message=f"This is the first change since the rollback to version {rolled_back_to}.",
            signature=signature,
            advice="Check that it does not bring back what the rollback undid.",
        )
    if always:
        message = "This dataset asks for approval of every change."
        setting = CheckSetting(severity="hold")
        gate.judge("approval", None, setting=setting, failed=1, checked=1, message=message, signature=signature)
