"""Ends a command that is stuck in C code which never lets another thread run, such as a regular expression.

The watchdog cannot act then, but `faulthandler` needs no Python. It ends the process, and writes its last words to
a waiting shell, which starts this module to record and report the run.
"""

import faulthandler
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pipeline.definition.workspace import Workspace

# The watchdog gets the first chance, and needs a few seconds to stop a run.
_GRACE_SECONDS = 10


@contextmanager
def armed(workspace: Workspace, dataset: str) -> Iterator[Callable[[], None]]:
    """Gives the function that puts the end off. Only for a process that is Lockgate's own."""
    report = [sys.executable, "-P", "-m", __name__, str(workspace.root), dataset]
    seconds = workspace.settings.stalled_after.total_seconds() + _GRACE_SECONDS
    with subprocess.Popen(["/bin/sh", "-c", 'read -r _ && exec "$@"', "sh", *report], stdin=subprocess.PIPE) as shell:
        pipe = shell.stdin
        assert pipe is not None
        try:
            yield lambda: faulthandler.dump_traceback_later(seconds, exit=True, file=pipe)
        finally:
            faulthandler.cancel_dump_traceback_later()
            shell.kill()  # A process that the dataset's code has forked may keep the pipe open.


def _report(root: str, dataset: str) -> None:
    from pipeline.report import prose
    from pipeline.run.commands import report_cut_short
    from pipeline.run.context import Options
    from pipeline.watchdog import Stalled

    workspace, line = Workspace.open(root), re.search(r'File "(datasets/[^"]+)", (line \d+)', sys.stdin.read())
    stalled = Stalled.after(workspace.settings.stalled_after, place=", ".join(line.groups()) if line else "")
    record = report_cut_short(workspace, dataset, Options(), stalled)
    print(f"{prose.title(record)}: {prose.gist(record)}", file=sys.stderr)


if __name__ == "__main__":
    _report(*sys.argv[1:])
