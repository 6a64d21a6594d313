"""The two ends of a copy, as a user names them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.definition.workspace import Workspace
from pipeline.errors import Invalid
from pipeline.secrets import scrub

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
# A folder of such a name would be a slip, and could have a password in it.
_MEANT_AS_DATABASE = re.compile(r"[\w+]+:|.*:[^/]*@|.*\b(host|dbname|password) *=|(postgres(ql)?)?$", re.IGNORECASE)

# The driver would take a part of such a password for the host or the port, look it up, and name it in its error.
_UNENCODED_PASSWORD = re.compile(r"://.*[@/].*@")


@dataclass(frozen=True)
class Location:
    # As if that were the workspace's store.
    workspace: Workspace

    @classmethod
    def named(cls, workspace: Workspace, name: Path | str | None) -> "Location":
        """None is the workspace's store, and `sqlite` its files whichever store it uses."""
        if name is None:
            return cls(workspace)
        root, database = workspace.root, workspace.expand(name) if isinstance(name, str) else ""
        if database != "sqlite" and not _POSTGRES.match(database):
            if isinstance(name, str) and _MEANT_AS_DATABASE.match(database):
                raise Invalid("Name a folder, `sqlite`, or a URL that starts with postgresql://.")
            root, database = Path(database or name).expanduser().resolve(), "sqlite"
            if root.is_file():
                raise Invalid(f"{root} is a file.", "Name a folder. A backup has prod/ and staging/ in it.")
        elif _UNENCODED_PASSWORD.search(database):
            raise Invalid("The database URL is malformed.", "In its password, write @ as %40, and / as %2F.")
        return cls(replace(workspace, root=root, environment=workspace.environment | {"LOCKGATE_DATABASE": database}))

    @property
    def is_backup(self) -> bool:
        """A folder in which no run takes place."""
        return not (self.workspace.root / "lockgate.yml").is_file()

    def is_same_as(self, other: "Location") -> bool:
        return (self.workspace.root, self.workspace.database) == (other.workspace.root, other.workspace.database)

    def __str__(self) -> str:
        return str(self.workspace.root) if self.workspace.database == "sqlite" else scrub(self.workspace.database)
