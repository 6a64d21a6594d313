"""The format number of what Lockgate stores, and the migrations that lead up to it."""

from collections.abc import Callable

from pipeline.errors import Failure
from pipeline.store.database import Database

# The first entry takes format 1 to format 2, and so on. Each covers production and staging's journal.
MIGRATIONS: list[Callable[[Database], None]] = []


def current_format() -> int:
    return len(MIGRATIONS) + 1


def bring_up_to_date(db: Database) -> None:
    """Migrate an older store in one transaction, and refuse a newer one."""
    state = db.published("_state")
    found = int(db.value(f"SELECT value FROM {state} WHERE name = 'format'"))
    if found == current_format():
        return
    difference = f"{db.dataset} is stored in format {found}, and this Lockgate uses format {current_format()}."
    if found > current_format():
        raise Failure(difference, "Upgrade Lockgate. Nothing was changed.")
    if not db.writable:
        raise Failure(difference, f"The next `lockgate run {db.dataset}` migrates it.")
    with db.transaction():
        for migrate in MIGRATIONS[found - 1 :]:
            migrate(db)
        db.execute(f"UPDATE {state} SET value = $1 WHERE name = 'format'", str(current_format()))
