"""One file behind a web address, fetched by the client that all web sources share."""

import json
import re
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.errors import Advice, Failure
from pipeline.sources.files import FileSource
from pipeline.sources.files.storage import Entry, Storage, changed
from pipeline.sources.paths import public
from pipeline.sources.pull import Request
from pipeline.sources.web.client import Client
from pipeline.sources.web.exchange import HttpError
from pipeline.values import file_digest

_ADVICE = Advice.retrying("Unless the server is down, check the source's settings.")
_WEB_PAGE = re.compile(rb"\W*(<!doctype html|<html)[\s>]", re.I)


class WebFile(Storage):
    def __init__(self, settings: FileSource, request: Request, resources: ExitStack) -> None:
        super().__init__(settings, request, resources)
        self.name = public(request.workspace.expand(settings.path, masked=True))  # A token may stand in its path.
        self._journal, self._note = request.saved and request.saved.journal, f"download {request.source}"
        # The entry of the last download, and what lets the server say that it still holds.
        self._last: dict[str, Any] = json.loads((self._journal and self._journal.note(self._note)) or "{}")
        self._path: Path | None = None

    def entries(self) -> list[Entry]:
        self._download(None if self.request.full else self._last.get("validators"))
        return [Entry(*self._last["entry"])]

    def fetch(self, entry: Entry) -> Path:
        path = self._path or self._download(None)
        if not path or Entry(*self._last["entry"]).stamp != entry.stamp:
            raise changed(entry.name)
        return path

    def _download(self, validators: Any) -> Path | None:
        """None if it is unchanged."""
        request, path = replace(self.request, validator=validators), self.new_path()
        try:
            with (
                closing(Client(self.settings, self.location, request, request.progress)) as http,
                path.open("wb") as file,
            ):
                response = http.get_if_changed(self.location, file=file)
        except HttpError as error:
            raise Failure(f"The file cannot be downloaded: {error.message}.", _ADVICE) from error
        if not response:
            return None
        if response.next_link:
            raise Failure("The server names a next page, so this is only a part of the file.", "Ask it for the whole.")
        with path.open("rb") as file:
            # As a saved copy it would stop every later run, long after the server is well again.
            if _WEB_PAGE.match(file.read(1000)):
                raise Failure("The server sent a web page, such as one for signing in, and not the file.", _ADVICE)
        entry = Entry(self.name, file_digest(path), 0, request.now.timestamp(), path.stat().st_size)
        self._path, self._last = path, {"entry": entry, "validators": http.validators}
        if self._journal:
            self._journal.set_note(self._note, json.dumps(self._last))
        return path
