"""`lockgate demo`: every example dataset, played through the real engine on invented data."""

import importlib.util
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.records import Outcome, RunRecord
from pipeline.report import prose
from pipeline.run import commands
from pipeline.run.backfill import Backfill
from pipeline.run.options import Options
from pipeline.setup.scaffold import example_names, init
from pipeline.values import utc_now

_ENV_HEADING = """\
# The demo's data is invented. These addresses led to services that ran only while it was built.
# They stay so that no run mixes real data into this workspace.
"""


@dataclass
class Demo:
    """What a dataset's `sample.play` is given."""

    workspace: Workspace
    dataset: str
    progress: Callable[[str], None]
    now: datetime
    # The time of the run under way, and what that run's service does to each of its answers.
    clock: datetime
    mishap: Callable[[Any], Any] | None = None
    last: RunRecord | None = None

    @property
    def folder(self) -> Path:
        return self.workspace.root / "datasets" / self.dataset

    def run(
        self,
        ago: timedelta,
        *,
        backfill: timedelta | None = None,
        mishap: Callable[[Any], Any] | None = None,
        ends: Outcome | None = None,
    ) -> None:
        """One run, so long before the present. It must pass unless `ends` says otherwise."""
        self.clock, self.mishap = self.now - ago, mishap
        since = Backfill(since=(self.clock - backfill).date()) if backfill else None
        options = Options(
            now=self.clock,
            backfill=since,
            on_progress=lambda activity: self.progress(f"{self.dataset} at {self.clock:%d %b %H:%M}, {activity}"),
        )
        self.last = commands.run(self.workspace, self.dataset, options)
        is_as_planned = self.last.outcome == ends if ends else not self.last.exit_code
        if not is_as_planned:
            raise Failure(f"The demo's {prose.title(self.last)} ended as {self.last.outcome}. {prose.gist(self.last)}")


def _load_sample(folder: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"lockgate_sample_{folder.name}", folder / "sample.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _serving(sample: ModuleType, demo: Demo) -> Iterator[str]:
    class Service(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            address = urlsplit(self.path)
            answer = sample.answer(address.path, dict(parse_qsl(address.query)), demo.clock, origin)
            body = json.dumps(demo.mishap(answer) if demo.mishap else answer).encode()
            self.send_response(404 if answer is None else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield origin
        finally:
            server.shutdown()


def demo(root: Path, progress: Callable[[str], None]) -> Iterator[RunRecord]:
    """Yields each dataset's last run."""
    if root.exists() and any(root.iterdir()):
        raise Invalid(f"{root} is not empty, and the demo needs a folder of its own.")
    init(root, example_names())
    (root / ".env").touch(0o600)
    (root / ".env").write_text(_ENV_HEADING)
    os.environ["no_proxy"] = "127.0.0.1"
    for name in example_names():
        with (root / "datasets" / name / "dataset.yml").open("a", encoding="utf-8") as file:
            file.write("\n# Nothing schedules the demo.\noverdue_after: off\n")
        sample, now = _load_sample(root / "datasets" / name), utc_now()
        # None of the user's own variables, which could name their real database, services and keys.
        play = Demo(replace(Workspace.open(root), environment={}), name, progress, now, now)
        with _serving(sample, play) as origin:
            variables: dict[str, str] = sample.environment(origin) if hasattr(sample, "environment") else {}
            play.workspace.environment.update(variables)
            with (root / ".env").open("a") as file:
                file.writelines(f"{variable}={value}\n" for variable, value in variables.items())
            sample.play(play)
        assert play.last
        yield play.last
