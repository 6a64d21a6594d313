"""Where files lie. A disk, a bucket and a web server differ only in how they list a file and hand it over."""

import glob
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import Advice, Failure
from pipeline.sources.files import FileSource
from pipeline.sources.files.sequence import name_order
from pipeline.sources.paths import as_pattern, is_on_the_web, is_pattern, is_url, public
from pipeline.sources.pull import Request

# What programs leave beside the data: lock files, unfinished uploads, and the markers of folders and finished jobs.
_LITTER = re.compile(
    r"(^|/)(~\$[^/]*|_SUCCESS|_(started|committed)_[^/]*|_(common_)?metadata|Thumbs\.db|desktop\.ini)$"
    r"|(^|/)(__MACOSX|_temporary)/|(\.(tmp|part|partial|filepart|crdownload|crc|_COPYING_)|_\$folder\$|/)$"
)


class Entry(NamedTuple):
    name: str
    # Differs after any write, but says nothing of the content. Empty if the storage cannot tell.
    stamp: str
    # 0 where there is none.
    inode: int
    modified: float
    size: int


def without_litter(names: Iterable[str], pattern: str) -> list[str]:
    """In the order of their names. A pattern that asks for such files gets them."""
    is_asked_for = _LITTER.search(pattern)
    return sorted((name for name in names if is_asked_for or not _LITTER.search(name)), key=name_order)


def missing(name: str) -> Failure:
    return Failure(f"The file {name} does not exist.", Advice.retrying("Put it in place, or correct the path."))


def changed(name: str) -> Failure:
    return Failure(f"{name} changed while it was being read.", Advice.retrying())


class Storage(ABC):
    is_remote = True

    def __init__(self, settings: FileSource, request: Request, resources: ExitStack) -> None:
        self.settings, self.request, self.resources = settings, request, resources
        self.location = request.workspace.expand(settings.path)
        self.is_folder = is_pattern(request.workspace.root, self.location)
        # The file's name, or the pattern.
        self.name = as_pattern(public(self.location))
        self._numbers = count()

    @abstractmethod
    def entries(self) -> list[Entry]:
        """In the order of their names."""

    @abstractmethod
    def fetch(self, entry: Entry) -> Path:
        """A path on this machine that has the entry's bytes."""

    def lacks_slash(self) -> bool:
        """Whether it is written as a file's name, and is a folder's."""
        return False

    def check_unchanged(self, entry: Entry) -> None:  # noqa: B027
        """After what `fetch` gave has been read. A download is checked once, and then cannot change."""

    def new_path(self) -> Path:
        """For a file that is downloaded or unpacked. It goes when the source is closed."""
        return self._scratch / str(next(self._numbers))

    @cached_property
    def _scratch(self) -> Path:
        from pipeline.scratch_folder import scratch_folder

        self.request.workspace.staging.mkdir(exist_ok=True)
        return self.resources.enter_context(scratch_folder(".files-", self.request.workspace.staging))


class Disk(Storage):
    is_remote = False

    def __init__(self, settings: FileSource, request: Request, resources: ExitStack) -> None:
        super().__init__(settings, request, resources)
        self._root, self.name = request.workspace.root, str(Path(self.name).expanduser())

    def entries(self) -> list[Entry]:
        root, pattern = self._root, self.name
        if not self.is_folder:
            if not (root / pattern).is_file():
                raise missing(pattern)
            return [self._entry(pattern)]
        if not (root / Path(re.split(r"[*?[]", pattern)[0] + "x").parent).is_dir():
            raise Failure(f"The folder of {pattern} does not exist.", Advice.retrying("Check the path."))
        names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        return [self._entry(name) for name in without_litter(names, pattern) if (root / name).is_file()]

    def _entry(self, name: str) -> Entry:
        found = (self._root / name).stat()
        stamp = f"{found.st_ino} {found.st_size} {found.st_ctime_ns}"
        return Entry(name, stamp, found.st_ino % 2**63, found.st_mtime, found.st_size)

    def fetch(self, entry: Entry) -> Path:
        return self._root / entry.name

    def check_unchanged(self, entry: Entry) -> None:
        if not (self._root / entry.name).exists() or self._entry(entry.name).stamp != entry.stamp:
            raise changed(entry.name)


def open_storage(settings: FileSource, request: Request, resources: ExitStack) -> Storage:
    if is_on_the_web(location := request.workspace.expand(settings.path)):
        from pipeline.sources.files.web_file import WebFile

        return WebFile(settings, request, resources)
    if is_url(location):
        from pipeline.sources.files.bucket import Bucket

        return Bucket(settings, request, resources)
    return Disk(settings, request, resources)
