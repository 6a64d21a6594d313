"""serve."""

import signal
import sys

import click

from pipeline.cli.command import Answer, command, workspace


@command
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
def serve(port: int) -> Answer:
    """Open the web console: runs, decisions, quarantine and dashboards.

    It listens on this machine only, and needs the address that it prints.
    """
    from pipeline.console.app import Console

    console = Console(workspace().root, port)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    click.echo(f"The console is at {console.address}\nWhoever has that address can approve runs. Ctrl-C stops it.")
    console.run()
    return Answer({"origin": console.origin}, ["Stopped."])
