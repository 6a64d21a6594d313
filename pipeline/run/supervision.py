"""Puts whoever has a dataset's lock under a watchdog, and lets others see that it is alive."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from pipeline.definition.workspace import Workspace
from pipeline.run import last_resort
from pipeline.run.context import Options
from pipeline.store.database import Database
from pipeline.store.run_files import PulseFile
from pipeline.watchdog import Watchdog


@contextmanager
def watched(workspace: Workspace, db: Database, options: Options) -> Iterator[tuple[Watchdog, Options]]:
    """Gives the watchdog, and the options whose `progress` reaches it."""
    pulse = PulseFile(workspace.root, db.dataset)

    def show_life() -> None:
        pulse.touch()
        put_off_the_end()

    watchdog = Watchdog(workspace.settings.stalled_after, show_life, db.cancel)
    with (
        last_resort.armed(workspace, db.dataset)
        if options.owns_process
        else nullcontext(lambda: None) as put_off_the_end
    ):
        try:
            yield watchdog, replace(options, on_step=watchdog.hear)
        finally:
            pulse.remove()
