"""Puts whoever has a dataset's lock under a watchdog, and lets others see that it is alive.

The watchdog cannot act on C code that never lets another thread run, such as a regular expression, but `faulthandler`
needs no Python. It ends the process, and writes its last words to a waiting shell, which starts `last_words`.
"""

import faulthandler
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO

from pipeline.definition.workspace import Workspace
from pipeline.run.options import Options
from pipeline.store.database import Database
from pipeline.store.run_files import PulseFile
from pipeline.watchdog import Watchdog

# The watchdog gets the first chance, and needs a few seconds to stop a run.
_GRACE_SECONDS = 10


@contextmanager
def watched(workspace: Workspace, db: Database, options: Options) -> Iterator[tuple[Watchdog, Options]]:
    """Gives the watchdog, and the options whose `progress` reaches it."""
    pulse, limit = PulseFile(workspace.home, db.dataset), workspace.settings.stalled_after
    pipe: IO[bytes] | None = None

    def show_life() -> None:
        pulse.touch()
        if pipe:
            faulthandler.dump_traceback_later(limit.total_seconds() + _GRACE_SECONDS, exit=True, file=pipe)

    with ExitStack() as at_end:
        if options.owns_process and workspace.scratch:
            pipe = sys.stderr.buffer  # A dry run has nothing to record.
        elif options.owns_process:
            report = [sys.executable, "-P", "-m", "pipeline.run.last_words", str(workspace.root), db.dataset]
            shell = subprocess.Popen(["/bin/sh", "-c", 'read -r _ && exec "$@"', "sh", *report], stdin=subprocess.PIPE)
            pipe = at_end.enter_context(shell).stdin
            at_end.callback(shell.kill)  # A process that the dataset's code has forked may keep the pipe open.
        if pipe:
            at_end.callback(faulthandler.cancel_dump_traceback_later)
        at_end.callback(pulse.remove)
        watchdog = Watchdog(limit, show_life, db.cancel)
        yield watchdog, replace(options, on_step=watchdog.hear)
