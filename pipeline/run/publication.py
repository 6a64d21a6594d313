"""The one transaction that changes what analysts see."""

import getpass
from datetime import datetime

from pipeline.errors import Refused
from pipeline.records import Decision, RunRecord
from pipeline.run.plan import Plan
from pipeline.store import format_2, promotion, retention
from pipeline.store.changeset import ChangeSet
from pipeline.store.declared_keys import declare_foreign_keys
from pipeline.store.production import Entry, Production
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.values import utc_now

_STAGE_AGAIN = "Stage it again with `lockgate run`."


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def publish(
    production: Production,
    record: RunRecord,
    plan: Plan,
    seal: str | None,
    fingerprint: str,
    decision: Decision | None,
    now: datetime | None,
) -> None:
    """Promote the record's change set, if it is what was checked."""
    db = production.db
    if record.number not in db.change_sets():
        raise Refused(f"The change set of run {record.run} is gone.", _STAGE_AGAIN)
    db.open_change_set(record.number)
    with db.transaction():
        if db.seal() != seal:
            raise Refused("The change set was altered after it was checked.", _STAGE_AGAIN)
        changes, manifest = ChangeSet.finished(db, production.contract())
        state, present = manifest.state, production.state()
        if (state.version, state.revision) != (present.version, present.revision):
            raise Refused("Production has changed since the change set was checked.", _STAGE_AGAIN)
        if manifest.format == 1:
            format_2.upgrade_waiting_state(db, manifest)
        elif manifest.fingerprint != fingerprint:
            raise Refused("The definitions have changed since the change set was checked.", _STAGE_AGAIN)
        if manifest.holds and not decision:
            raise Refused("The change set is held, and nobody has approved it.")

        time = now or (record.started if record.clock_was_set else utc_now())
        if changes.contract.models_on_history:
            time = changes.time  # Their rows have it, and are sealed.
        with db.minding_foreign_keys():
            promotion.apply(production, changes, state, time, current_user())
        is_redefined = changes.contract != changes.published or state.tolerated != present.tolerated
        declare_foreign_keys(db, changes.contract, state, None if is_redefined or changes.damage.tables else changes)
        profiles = StoredProfiles(db)
        profiles.follow(changes.published, changes.contract)
        profiles.add(changes.version, manifest.profiles)
        for step in plan.steps_at_commit:
            step(state)
        state.version = changes.version
        entry = Entry(
            dataset=record.dataset,
            first_version=state.version,
            version=state.version,
            run=record.number,
            at=time,
            summary=manifest.summary.model_copy(update={"decision": decision}),
        )
        production.record_version(entry, state, current_user(), manifest.roll_up)
        if manifest.retain:
            retention.prune(db, changes.contract, state, manifest.retain, manifest.retain_by_table)
        production.save_state(state)
        record.in_doubt = True
    record.outcome, record.version, record.in_doubt = "promoted", state.version, False
    record.decision = decision
