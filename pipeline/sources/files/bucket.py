"""The objects of a bucket, or the files of any other file system that fsspec has a URL for."""

import re
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from fsspec.callbacks import Callback
from fsspec.utils import glob_translate

from pipeline.errors import Advice, Failure
from pipeline.sources.buckets import connect, explaining
from pipeline.sources.files import FileSource
from pipeline.sources.files.storage import Entry, Storage, changed, missing, without_litter
from pipeline.sources.pull import Request
from pipeline.values import as_utc

# As S3, Google, Azure and SFTP name them.
_VERSIONS = ("ETag", "generation", "etag")
_TIMES = ("LastModified", "updated", "last_modified", "mtime", "created")


class Bucket(Storage):
    def __init__(self, settings: FileSource, request: Request, resources: ExitStack) -> None:
        super().__init__(settings, request, resources)
        options = request.workspace.expand_all(settings.options)
        self._system, self._path = connect(request.workspace, self.location, options)
        # The file system's own path for each name.
        self._paths: dict[str, str] = {}

    def entries(self) -> list[Entry]:
        with explaining(f"{self.name} cannot be read"):
            found = self._matching() if self.is_folder else {self.name: self._single()}
        self._paths = {name: details["name"] for name, details in found.items()}
        return [self._entry(name, found[name]) for name in without_litter(found, self.name)]

    def lacks_slash(self) -> bool:
        with explaining(f"{self.name} cannot be read"):
            return not self.is_folder and bool(self._system.isdir(self._path))

    def _single(self) -> dict[str, Any]:
        try:
            details: dict[str, Any] = self._system.info(self._path)
        except FileNotFoundError:
            raise missing(self.name) from None
        if details["type"] == "directory":
            advice = f"For the files in it, write {self.name}/ or a pattern such as {self.name}/*.csv."
            raise Failure(f"{self.name} is a folder.", advice)
        return details

    def _matching(self) -> dict[str, dict[str, Any]]:
        """The library's own search would take a refusal, or a missing bucket, for an empty folder."""
        folder = re.split(r"[*?[]", self.name)[0].rpartition("/")[0]
        pattern = self.name.removeprefix(f"{folder}/")
        path = re.split(r"[*?[]", self._path + "/*")[0].rpartition("/")[0]
        try:
            listed = self._system.ls(path, detail=True)
        except FileNotFoundError:
            # A bucket has no empty folders, so there the last file takes its folder with it.
            if not self._system.async_impl or not self._system.exists(path.partition("/")[0]):
                raise Failure(f"The folder of {self.name} does not exist.", Advice.retrying("Check the URL.")) from None
            return {}
        if "/" in pattern or "**" in pattern:
            listed = self._system.find(path, detail=True).values()
        files = {found["name"][len(path) :].lstrip("/"): found for found in listed if found["type"] != "directory"}
        matches, hidden = re.compile(glob_translate(pattern)).match, re.compile(r"(^|/)\.").search
        return {
            f"{folder}/{name}": details
            for name, details in files.items()
            if name and matches(name) and (hidden(pattern) or not hidden(name))
        }

    def _entry(self, name: str, details: dict[str, Any]) -> Entry:
        """An ETag is no digest, as it depends on how the object was uploaded. It only shows that something changed."""
        version = next((str(details[key]).strip('"') for key in _VERSIONS if details.get(key)), "")
        modified = _seconds(next(filter(None, map(details.get, _TIMES)), None))
        stamp = f"{version or modified} {details['size']}" if version or modified else ""
        return Entry(name, stamp, 0, modified or self.request.now.timestamp(), details["size"])

    def fetch(self, entry: Entry) -> Path:
        path, local = self._paths[entry.name], self.new_path()

        def tell(size: int | None, value: int, **_: Any) -> None:
            self.request.progress(f"{value / 1_000_000:.1f} MB of {entry.name}")

        with explaining(f"{entry.name} cannot be downloaded"), suppress(FileNotFoundError):
            self._system.get_file(path, str(local), callback=Callback(hooks={"progress": tell}))
            # A large object comes in parts, which could be of two versions.
            self._system.invalidate_cache()
            if self._entry(entry.name, self._system.info(path)).stamp == entry.stamp:
                if local.stat().st_size < entry.size:
                    raise Failure(f"The download of {entry.name} was cut off.", Advice.retrying())
                return local
        raise changed(entry.name)


def _seconds(time: datetime | str | float | None) -> float:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return as_utc(time).timestamp() if isinstance(time, datetime) else time or 0
