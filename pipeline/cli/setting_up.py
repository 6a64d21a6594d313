"""init."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from pipeline.cli.base import Answer, command


@command
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--example", "examples", multiple=True, metavar="NAME", help="Start with an example dataset, such as subscribers."
)
def init(folder: Path, examples: Sequence[str]) -> Answer:
    """Make a workspace in DIR."""
    from pipeline.scaffold import init

    folder = click.get_current_context().obj / folder
    made = init(folder, list(dict.fromkeys(examples)))
    step = f"lockgate -C {shlex.quote(str(folder))} run" if examples else "define a dataset under datasets/"
    return Answer(
        {"workspace": str(folder.resolve()), "made": made}, [f"Made a workspace in {folder}.", f"Next: {step}"]
    )
