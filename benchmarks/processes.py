"""Times a whole process, and watches the memory of all that it starts."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The peak of its largest process.
    megabytes: int
    # With those of its children, and without a database server's.
    processor_seconds: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def _spent_by_children():
    times = os.times()
    return times.children_user + times.children_system


def measure(*command):
    spent = _spent_by_children()
    began, peaks, ended = time.monotonic(), [0], threading.Event()
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def watch():
        while not ended.wait(0.1):
            with suppress(psutil.Error, OSError, TypeError):
                for member in (process, *process.children(recursive=True)):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024)

    threading.Thread(target=watch).start()
    output = process.communicate()[0]
    seconds = time.monotonic() - began
    ended.set()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Cost(seconds, max(peaks), _spent_by_children() - spent)


def lockgate(project, *arguments):
    return measure(sys.executable, "-m", "pipeline", "-C", project.root, "run", *arguments)


def best(costs):
    return min(costs, key=lambda cost: cost.seconds)
