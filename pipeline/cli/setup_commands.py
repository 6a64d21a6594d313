"""init, add, adopt, doctor and demo."""

import os
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.cli.command import (
    Answer,
    chosen,
    command,
    datasets_argument,
    name_and_value,
    progress,
    spare_pandas,
    table,
    workspace,
)
from pipeline.errors import Invalid
from pipeline.exit_codes import HELD, worst_exit_code
from pipeline.report import prose
from pipeline.wording import count, listed, one_line

if TYPE_CHECKING:
    from pipeline.setup.adoption.adopt import Adoption

_MOST_OPTIONS = 5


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
    "--from", "location", required=True, metavar="FILE_OR_URL", help="Files or their URL, a database, or a JSON URL."
)
@click.option("--key", multiple=True, metavar="COLUMN", help="What identifies a row. Repeat it for several columns.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that have no offset.")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="A setting of the source, such as day_first=true."
)
@click.option(
    "--table", "tables", multiple=True, metavar="NAME", help="Take this table or view, or those that match a pattern."
)
@click.option("--schema", "schemas", multiple=True, metavar="NAME", help="Take the tables of this schema.")
@click.option("--each-file", is_flag=True, help="Make a table of each file, even if their columns are alike.")
def add(
    name: str,
    location: str,
    key: Sequence[str],
    timezone: str | None,
    settings: Sequence[str],
    tables: Sequence[str],
    schemas: Sequence[str],
    each_file: bool,
) -> Answer:
    """Define the dataset NAME from its data.

    It writes a dataset.yml for you to adjust, and says what it decided.
    """
    spare_pandas()
    from pipeline.setup.add import add
    from pipeline.sources.origin import Pick

    with progress(name) as report:
        stated, pick = dict(map(_setting, settings)), Pick(tables, schemas, each_file)
        added = add(
            workspace(), name, location, key=key, timezone=timezone, settings=stated, pick=pick, progress=report
        )
    lines = list(added.notes)
    for title, found in added.tables.items():
        lines.append(f"{title}: {count(found.rows)}, {count(len(found.columns), 'column')}; write: {found.write}")
        for text in (*found.decided, *(f"To check: {doubt}" for doubt in found.undecided)):
            lines += _wrapped(text)
    return Answer(added, [*lines, f"Wrote {', '.join(added.files)}.", f"Next: {_invocation()} run {name}"])


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), 110, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False)


def _setting(text: str) -> tuple[str, Any]:
    name, value = name_and_value(text, "Write --set as NAME=VALUE.")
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
@click.argument("dataset")
@click.option("--yes", "-y", is_flag=True, help="Apply the edit without asking.")
@click.option("--rename", "renames", multiple=True, metavar="OLD=NEW", help="Say that the source renamed a column.")
@click.option("--drop", "drops", multiple=True, metavar="COLUMN", help="Say that a column is gone, and not renamed.")
@click.option("--skip", "skips", multiple=True, metavar="NAME", help="Do not publish this new column or table.")
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Also take this table or view of a database.")
def adopt(
    dataset: str, yes: bool, renames: Sequence[str], drops: Sequence[str], skips: Sequence[str], tables: Sequence[str]
) -> Answer:
    """Edit dataset.yml to follow the sources and the models' queries.

    It shows the edit, and asks before it applies it. It publishes nothing.
    """
    from pipeline.setup.adoption.adopt import Choices, adopt

    renamed = dict(name_and_value(rename, "Write --rename as OLD=NEW.") for rename in renames)
    with progress(dataset) as report:
        adoption = adopt(workspace(), dataset, Choices(renamed | dict.fromkeys(drops), skips, tables), report)
    click.echo("\n".join(_shown(adoption)))
    if not adoption.diff:
        return Answer(adoption, exit_code=adoption.exit_code)
    if not (yes or _agrees()):
        return Answer(adoption, ["Nothing was changed. To apply the edit without a question, add --yes."], HELD)
    adoption.apply()
    next_step = [] if adoption.exit_code else [f"Next: {_invocation()} run {dataset}"]
    return Answer(adoption, [f"Wrote {adoption.file}.", *next_step], adoption.exit_code)


def _agrees() -> bool:
    try:
        return click.confirm("Apply this edit?")
    except click.Abort:  # Nobody is there to answer.
        click.echo()
        return False


def _shown(adoption: "Adoption") -> list[str]:
    def option(flag: str, value: str) -> str:
        return f"{flag} {shlex.quote(value)}"

    texts = [*adoption.changes, *(f"To check: {note}" for note in adoption.notes)]
    lines = [f"{adoption.dataset}: {adoption.summary}", *(line for text in texts for line in _wrapped(text))]
    for question in (question for question in adoption.questions if question.is_open):
        name = f"{question.table}.{question.column}"
        answers = [option("--rename", f"{name}={new}") for new in question.options[:_MOST_OPTIONS]]
        lines += _wrapped(f"To decide: {question.text} {question.reason} Adopt again with one of these:")
        lines += (f"        {one_line(answer)}" for answer in (*answers, option("--drop", name)))
    lines += (line for task in adoption.for_engineer for line in _wrapped(f"For an engineer: {task}"))
    if unread := [addition.name for addition in adoption.additions if addition.is_table and not addition.is_taken]:
        lines += _wrapped(f"Not read: {listed(unread)}. To take one, add `--table NAME`.")
    return [*lines, "", *map(one_line, adoption.diff.splitlines()), ""] if adoption.diff else lines


@command
@datasets_argument
def doctor(datasets: Sequence[str]) -> Answer:
    """Check definitions, suites, SQL, secrets, sources and the database.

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
