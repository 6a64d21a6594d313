"""Records and reports a run whose process `supervision` had to end. Its traceback comes on standard input."""

import re
import sys

from pipeline.definition.workspace import Workspace
from pipeline.report import prose
from pipeline.run.commands import report_cut_short
from pipeline.run.options import Options
from pipeline.watchdog import Stalled

if __name__ == "__main__":
    workspace, line = Workspace.open(sys.argv[1]), re.search(r'File "(datasets/[^"]+)", (line \d+)', sys.stdin.read())
    stalled = Stalled.after(workspace.settings.stalled_after, place=", ".join(line.groups()) if line else "")
    record = report_cut_short(workspace, sys.argv[2], Options(), stalled)
    print(f"{prose.title(record)}: {prose.gist(record)}", file=sys.stderr)
