"""init, add, doctor and demo."""

import os
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.cli.command import Answer, chosen, command, datasets_argument, owns_process, progress, table, workspace
from pipeline.errors import Invalid
from pipeline.exit_codes import worst_exit_code
from pipeline.report import prose
from pipeline.without_pandas import do_without_pandas
from pipeline.wording import count, one_line


@command
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--example", "examples", multiple=True, metavar="NAME", help="Start with an example dataset, such as subscribers."
)
def init(folder: Path, examples: Sequence[str]) -> Answer:
    """Make a workspace in DIR."""
    from pipeline.setup.scaffold import init

    folder = click.get_current_context().obj / folder
    made = init(folder, list(dict.fromkeys(examples)))
    step = f"{_invocation(folder)} {'run' if examples else 'add NAME --from FILE_OR_URL'}"
    return Answer(
        {"workspace": str(folder.resolve()), "made": made}, [f"Made a workspace in {folder}.", f"Next: {step}"]
    )


@command
@click.argument("name")
@click.option(
    "--from", "location", required=True, metavar="FILE_OR_URL", help="A file or pattern, a database, or a JSON URL."
)
@click.option("--key", multiple=True, metavar="COLUMN", help="What identifies a row. Repeat it for several columns.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that have no offset.")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="A setting of the source, such as day_first=true."
)
def add(name: str, location: str, key: Sequence[str], timezone: str | None, settings: Sequence[str]) -> Answer:
    """Define the dataset NAME from its data.

    It writes a dataset.yml for you to adjust, and says what it decided.
    """
    if owns_process():
        do_without_pandas()
    from pipeline.setup.add import add

    with progress(name) as report:
        stated = dict(map(_setting, settings))
        added = add(workspace(), name, location, key=key, timezone=timezone, settings=stated, progress=report)
    lines = list(added.notes)
    for title, found in added.tables.items():
        lines.append(f"{title}: {count(found.rows)}, {count(len(found.columns), 'column')}; write: {found.write}")
        for text in (*found.decided, *(f"To check: {doubt}" for doubt in found.undecided)):
            lines += textwrap.wrap(one_line(text), 110, initial_indent="  ", subsequent_indent="      ")
    return Answer(added, [*lines, f"Wrote {', '.join(added.files)}.", f"Next: {_invocation()} run {name}"])


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise Invalid("Write --set as NAME=VALUE.")
    if not value.startswith("{") and value not in ("true", "false"):
        return name, value.replace("\\t", "\t")
    try:
        return name, YAML(typ="safe").load(value)
    except YAMLError:
        raise Invalid(f"The value of --set {name} is not valid YAML.") from None


def _invocation(folder: Path | None = None) -> str:
    folder = folder or click.get_current_context().obj
    return "lockgate" if folder == Path() else f"lockgate -C {shlex.quote(str(folder))}"


@command
@datasets_argument
def doctor(datasets: Sequence[str]) -> Answer:
    """Check definitions, suites, secrets, sources and the database.

    It publishes nothing, but like any command it migrates a store of an older format. The exit code is the one that a
    run would have for the same problem.
    """
    from pipeline.setup.doctor import doctor

    place, found = workspace(), []
    for diagnosis in doctor(place, chosen(place, datasets)):
        subject = " ".join(filter(None, (diagnosis.dataset, diagnosis.subject)))
        click.echo(
            f"{diagnosis.result:<8}{subject}: " + "\n        ".join(map(one_line, diagnosis.message.splitlines()))
        )
        found.append(diagnosis)
    return Answer(found, exit_code=worst_exit_code(diagnosis.exit_code for diagnosis in found))


@command
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path) -> Answer:
    """Build a workspace in DIR with every example, on invented data.

    It needs no network and no key, and takes about a minute.
    """
    from pipeline.setup.demo import demo

    folder = click.get_current_context().obj / folder
    with progress("demo") as report:
        records = list(demo(folder, report))
    start = _invocation(folder)
    steps = {f"{start} serve": "the console and the dashboards", f"{start} status": "what needs you"}
    for record in records:
        run = f"{record.dataset} {record.run}"
        if any(finding.distribution for finding in record.stopping):
            steps[f"{start} show {run}"] = "what a learned check found, though no rule covers it"
            steps[f"{start} reject {run}"] = "discard that run"
        elif record.outcome == "held":
            steps |= {f"{start} diff {run}": "what the held run would change", f"{start} approve {run}": "publish it"}
        elif record.outcome == "blocked":
            steps[f"{start} show {run}"] = "why that run is blocked"
    rows = [(r.dataset, r.run, r.version, r.outcome, prose.gist(r) if r.exit_code else "") for r in records]
    lines = [
        f"Made a demo in {folder}. All its data is invented.",
        "",
        *table(("dataset", "runs", "versions", "last run", ""), rows),
    ]
    lines += ["", "Try:", *(f"  {step:<{max(map(len, steps))}}  # {what}" for step, what in steps.items())]
    lines += ["", "The invented web services have stopped, so a further run of their datasets ends in an error."]
    if "LOCKGATE_DATABASE" in os.environ:
        lines.append("The demo is in SQLite, so unset LOCKGATE_DATABASE first.")
    return Answer(records, lines)
