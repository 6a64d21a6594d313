"""`lockgate init`: the folders and files of a new workspace."""

import json
import shlex
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pipeline.definition.schema import DatasetSettings
from pipeline.errors import Invalid, require_known
from pipeline.report.changelog import HEADING
from pipeline.setup.described_schema import DescribedSchema

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the examples inside the package, and in a checkout they lie beside it.
EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent

_SETTINGS = """\
# The datasets that run when a command names none. Each has a folder under datasets/.
datasets: [{datasets}]

# Production is SQLite under prod/ unless you name a Postgres database here or in LOCKGATE_DATABASE.
# database: postgresql://lockgate:${{DATABASE_PASSWORD}}@localhost/warehouse
"""
SCHEMA_FILE = "dataset.schema.json"
_IGNORED = ".env\n/staging/\n/prod/\n/logs/\n"
_WRAPPER = """\
#!/bin/sh
# Stages the datasets, and promotes those that passed. Usage: run_pipeline.sh [DATASET...]
set -eu
workspace=$(dirname "$(dirname "$(readlink -f "$0")")")
# The Python that Lockgate is installed in.
python=${{LOCKGATE_PYTHON:-{python}}}
{steps}"""


def example_names() -> list[str]:
    return sorted(path.parent.name for path in EXAMPLES.glob("datasets/*/dataset.yml"))


@cache
def json_schema() -> str:
    """Of `dataset.yml`, for editors."""
    return json.dumps(DatasetSettings.model_json_schema(schema_generator=DescribedSchema), indent=1) + "\n"


def init(root: Path, examples: Sequence[str]) -> list[str]:
    """Returns what it made. It overwrites nothing."""
    if (root / "lockgate.yml").exists():
        raise Invalid(f"{root} is already a workspace, and nothing was changed.")
    for name in examples:
        require_known("example", name, example_names())
    copies = [
        f"{kind}/{name}"
        for name in examples
        for kind in ("datasets", "expectations")
        if (EXAMPLES / kind / name).is_dir()
    ]
    steps = (_PACKAGE / "stage_then_promote.sh").read_text().partition("\n\n")[2]
    files = {
        "bin/run_pipeline.sh": _WRAPPER.format(python=shlex.quote(sys.executable), steps=f"\n{steps}"),
        "changelog.md": HEADING,
        SCHEMA_FILE: json_schema(),
        "lockgate.yml": _SETTINGS.format(datasets=", ".join(examples)),
    }
    if taken := [name for name in (*copies, *files) if (root / name).exists()]:
        raise Invalid(f"{root} already has {', '.join(taken)}, and nothing was changed.", "Choose another folder.")
    if not (root / ".gitignore").exists():
        files[".gitignore"] = _IGNORED

    for folder in ("bin", "datasets", "expectations", "staging", "prod", "logs"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name in copies:
        shutil.copytree(
            EXAMPLES / name, root / name, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
        )
    for name, text in files.items():
        (root / name).write_text(text, encoding="utf-8")
    (root / "bin/run_pipeline.sh").chmod(0o755)
    return [*copies, *files]
