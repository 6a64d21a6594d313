"""Changes that need a steward's consent whatever their rows are like."""

from pipeline.checks.gate import Gate
from pipeline.definition.checks import CheckSetting
from pipeline.errors import Refused
from pipeline.records import Finding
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


def judge_any_change(gate: Gate, changes: ChangeSet, rolled_back_to: int | None) -> None:
    always = gate.dataset.settings.approval == "always"
    if not always and rolled_back_to is None:
        return
    # Consent is to this very change, so it covers a later run only if that is the same in every cell.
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
