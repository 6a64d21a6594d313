"""The interface of a source. A subclass holds one type's settings, and overrides what that type does differently.

Every command loads the types, so each imports its libraries only in the methods that need them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pipeline import secrets
from pipeline.definition.settings import Duration, Settings
from pipeline.values import digest

if TYPE_CHECKING:
    from pipeline.definition.workspace import Workspace
    from pipeline.sources.origin import Origin
    from pipeline.sources.pull import Pull, Request
    from pipeline.store.saved_pulls import Content


class Source(Settings):
    description: str = ""
    every: Duration | None = None
    """The least time between two pulls."""
    if TYPE_CHECKING:
        type: str

    # Whether a table comes `from: SOURCE`, `from: SOURCE.TABLE`, or in either way.
    streams: ClassVar[Literal["one", "named", "any"]] = "one"
    # Settings that can change without resetting the cursor, and mappings whose secrets can.
    incidental: ClassVar[tuple[str, ...]] = ()
    holding_secrets: ClassVar[tuple[str, ...]] = ()
    # Its files go into the ledger, and their lines may be unreadable.
    reads_files: ClassVar[bool] = False
    # It may raise `Throttled`, to be left alone for a while.
    may_throttle: ClassVar[bool] = False

    @abstractmethod
    def open(self, request: Request) -> AbstractContextManager[Pull]: ...

    def identity(self, workspace: Workspace) -> str:
        """A digest of what it reads. A cursor holds only while this stays the same."""
        settings = self.model_dump(exclude={"description", "every", *self.incidental}, exclude_defaults=True)
        for holder, name in secrets.named_secrets([settings.get(mapping) for mapping in self.holding_secrets]):
            if workspace.expand(str(holder[name])):
                holder[name] = secrets.MASK
        return digest(workspace.expand(str(settings), masked=True))

    @property
    def way_of_reading(self) -> dict[str, Any]:
        """The settings that could give the same data other values: not where it is, nor how it is fetched."""
        delivery = {"description", "every", "path", "options", "url", "timeout", "parallel"}
        delivery |= {"headers", "auth", "retries", "rate_limit", "max_megabytes"}
        return self.model_dump(exclude=delivery, exclude_defaults=True)

    def stand_in(self, file: Path | str) -> Source:
        """For a backfill: a source that reads the file, and otherwise is as much like this one as can be."""
        from pipeline.sources.files import FileSource

        return FileSource(type="file", path=str(file))

    @property
    def is_live(self) -> bool:
        """It shows only the present, so a run calls `poll` in place of `open`, and saves the records first."""
        return False

    def poll(self, request: Request) -> tuple[Content, Pull]:
        raise NotImplementedError

    @property
    def comes_in_parts(self) -> bool:
        """A pull may bring only some rows, as with a cursor, so its tables need a key."""
        return self.is_live

    def cursor_columns(self, streams: Iterable[str]) -> dict[str, str]:
        """For those of its tables that have one, the column that its setting `cursor` names."""
        return {}

    @property
    def takes_dates(self) -> bool:
        """It honours a backfill's `since` and `until`."""
        return False

    @property
    def needed_tables(self) -> tuple[str, ...]:
        """They are staged first, and handed over as `Request.tables`."""
        return ()

    @property
    def parent_table(self) -> str | None:
        """The one among those whose columns its records can have, as `_parent.COLUMN`."""
        return None

    @property
    def parent_columns(self) -> list[str]:
        """Those of that table that its own settings name."""
        return []

    @property
    def functions(self) -> dict[str, str]:
        """The dataset's own functions that it calls, by the setting that names each."""
        return {}

    @property
    def locale(self) -> tuple[str | None, bool | None]:
        """The decimal mark, and whether the day comes first, as far as it states them."""
        return None, None

    def may_use_pandas(self, workspace: Workspace) -> bool:
        """Whether its reading runs code that might. A run that has no use for pandas keeps it from being imported."""
        return True

    def location(self, workspace: Workspace) -> str:
        """The path, URL or pattern of the files that it reads, if any."""
        return ""

    def is_drop_folder(self, workspace: Workspace) -> bool:
        return False

    def ping(self, request: Request) -> bool:
        """For `doctor`: try it in a cheaper way than a whole pull. False if there is none."""
        return False

    @classmethod
    def settings_for(cls, location: str, root: Path) -> dict[str, Any] | None:
        """For `add`: the settings that read this location, if it is of this type. Then `explore` is called."""
        return None

    def divide(self, origin: Origin, request: Request) -> list[Origin]:
        """For `add`: one origin for each source that the location needs."""
        return [origin]

    def explore(self, origin: Origin, request: Request) -> AbstractContextManager[object]:
        """Fill in the origin's tables, which can be read until the context ends."""
        raise NotImplementedError
