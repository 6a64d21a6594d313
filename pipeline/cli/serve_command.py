"""serve."""

import signal
import sys

import click

from pipeline.cli.command import Answer, command, workspace


@command
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
@click.option("--new-address", is_flag=True, help="Shut out whoever has the earlier address.")
def serve(port: int, new_address: bool) -> Answer:
    """Open the web console: runs, decisions, quarantine and dashboards.

    It listens on this machine only, and needs the address that it prints. That stays the same at each start.
    """
    from pipeline.console.app import Console

    console = Console(workspace().root, port, new_address=new_address)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    click.echo(f"The console is at {console.address}\nWhoever has that address can approve runs. Ctrl-C stops it.")
    if not console.keys.are_kept:
        click.echo("The address holds only until then, as staging/ cannot keep a private file for this user.")
    console.run()
    return Answer({"origin": console.origin}, ["Stopped."])
