"""What all commands share: the workspace, `--json`, common options, exit codes and plain tables."""

import atexit
import gc
import json
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click
from pydantic_core import to_jsonable_python

from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure, Invalid
from pipeline.exit_codes import ERROR
from pipeline.secrets import scrub
from pipeline.values import as_utc
from pipeline.without_pandas import do_without_pandas
from pipeline.wording import count

NUMBER = click.IntRange(1, 2**31)
NUMBER_OR_ZERO = click.IntRange(0, NUMBER.max)
_OBJECTS_PER_COLLECTION = 100_000


class Answer(NamedTuple):
    """What a command has to say, for programs and for people."""

    data: Any
    lines: Sequence[str] = ()
    exit_code: int = 0


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrderOfUse, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "-C", "folder", type=Path, default=".", metavar="WORKSPACE", help="Use this workspace, not the current folder."
)
@click.version_option(package_name="lockgate", prog_name="lockgate")
@click.pass_context
def main(context: click.Context, folder: Path) -> None:
    """Pull, clean and check data, and publish it only when the checks pass.

    \b
    Exit codes:
      0  promoted, staged or unchanged      3  blocked: a check failed
      1  error: could not finish            4  held: a steward must decide
      2  wrong command or definition        5  busy: another run has the lock
    """
    context.obj = folder
    if owns_process():
        # Imports and batches of rows make many objects and hardly a cycle, so Python's usual searches are wasted.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Spares Python a last search for garbage, which is a sixth of a short run.


def command(function: Callable[..., Answer]) -> click.Command:
    """Registers a command, gives it `--json`, and prints its answer or failure."""

    @wraps(function)
    def invoke(as_json: bool, **arguments: Any) -> None:
        try:
            # A cleaning function that prints must not spoil the one JSON document.
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                answer = function(**arguments)
        except (Failure, OSError) as error:
            message = scrub(" ".join(filter(None, (str(error), getattr(error, "advice", "")))))
            click.echo(message, err=True)
            answer = Answer({"error": message}, exit_code=error.exit_code if isinstance(error, Failure) else ERROR)
        if as_json:
            click.echo(json.dumps(to_jsonable_python(answer.data), indent=2))
        elif answer.lines:
            click.echo("\n".join(answer.lines))
        sys.exit(answer.exit_code)

    registered = main.command(function.__name__)(invoke)
    registered.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
    return registered


def workspace() -> Workspace:
    return Workspace.open(click.get_current_context().obj)


def chosen(place: Workspace, datasets: Sequence[str]) -> list[str]:
    if not (names := datasets or place.settings.datasets):
        raise Invalid(
            "No dataset is named, and lockgate.yml enables none.", "Name one, or list it there under datasets."
        )
    return list(dict.fromkeys(names))


def _parse_time(context: click.Context, parameter: click.Parameter, value: str | None) -> datetime | None:
    try:
        return as_utc(datetime.fromisoformat(value)) if value else None
    except ValueError:
        raise click.BadParameter("write it as 2025-03-01 or 2025-03-01T06:00:00Z") from None


now_option = click.option(
    "--now", metavar="TIME", callback=_parse_time, help="Set the clock (ISO 8601; UTC unless it has an offset)."
)
datasets_argument = click.argument("datasets", nargs=-1, metavar="[DATASET]...")
note_option = click.option("--note", default="", metavar="TEXT", help="Why. It is kept with your name and the time.")
reveal_option = click.option("--reveal", is_flag=True, help="Show sensitive values too.")


def name_and_value(text: str, usage: str) -> tuple[str, str]:
    """Of an option that is written NAME=VALUE. `usage` is the error if it is not."""
    name, equals, value = text.partition("=")
    if not equals:
        raise Invalid(usage)
    return name, value


def written(path: Path | str, rows: int) -> Answer:
    return Answer({"file": str(path), "rows": rows}, [f"Wrote {count(rows)} to {path}."])


@contextmanager
def progress(dataset: str) -> Iterator[Callable[[str], None]]:
    """A status line, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda activity: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(dataset)) as line:
        yield lambda activity: line.update(Text(f"{dataset}: {activity}"))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Aligned columns, numbers to the right."""
    cells = [list(header), *([f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[n]) for row in cells) for n in range(len(header))]
    numeric = [any(type(row[n]) is int for row in rows) for n in range(len(header))]
    return [
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]


def owns_process() -> bool:
    """False if a program calls the command as a function. That process must not be changed or ended."""
    return sys.stderr is sys.__stderr__ and threading.current_thread() is threading.main_thread()


def spare_pandas() -> None:
    """For a command that never needs pandas. Call it before importing the command's work."""
    if owns_process():
        do_without_pandas()
