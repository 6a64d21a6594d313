"""`lockgate`, but only on Postgres. Usage: python -m pipeline.airflow.task WORKSPACE COMMAND..."""

import sys
from contextlib import suppress

from pipeline import cli
from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid


def main(workspace: str, *arguments: str) -> None:
    # The command itself reports a wrong workspace.
    with suppress(Invalid):
        if Workspace.open(workspace).database == "sqlite":
            print(
                "Airflow needs Postgres, since its tasks share no files, but this workspace uses SQLite. "
                "Nothing was run. Set LOCKGATE_DATABASE on the workers, or `database` in lockgate.yml.",
                file=sys.stderr,
            )
            sys.exit(Invalid.exit_code)
    cli.main(["-C", workspace, *arguments], prog_name="lockgate")


if __name__ == "__main__":
    main(*sys.argv[1:])
