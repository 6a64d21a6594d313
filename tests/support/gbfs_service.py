"""A GBFS system on loopback, invented or recorded, with a clock that the test moves."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from datasets.bikeshare import sample
from tests.support.web import Reply


class Service:
    def __init__(self, site):
        self.site, self.url = site, site.url
        self.system = sample.System(stations=60)
        self.now = datetime(2025, 6, 2, 12, tzinfo=UTC)
        # The time that the feeds are stuck at.
        self.frozen_at = None
        self.etags = False
        # By feed name: a function that edits its document, and a Reply, bytes or JSON to send in its place.
        self.edits, self.instead = {}, {}
        site.answer = self.answer

    def wait(self, **length):
        self.now += timedelta(**length)

    def document(self, name):
        document = self.system and self.system.answer(f"/gbfs/{name}.json", self.url, self.frozen_at or self.now)
        if name in self.edits:
            self.edits[name](document)
        return document

    def stations(self, name="station_status"):
        return self.document(name)["data"]["stations"]

    def edit_station(self, name, index, /, **fields):
        earlier = self.edits.get(name, lambda document: None)

        def edit(document):
            earlier(document)
            document["data"]["stations"][index].update(fields)

        self.edits[name] = edit

    def asked(self):
        """The feeds that were asked for since the last call."""
        names = [_feed_name(request) for request in self.site.requests]
        self.site.requests.clear()
        return names

    def replay(self, folder):
        """Serve a folder of recordings. Its discovery file names the real service, so every URL is replaced."""
        self.system, self.instead = None, {path.stem: path.read_bytes() for path in folder.glob("*.json")}
        usual = sample.System().answer("/gbfs/gbfs.json", self.url, self.now)
        discovery = json.loads(self.instead["gbfs"]) if "gbfs" in self.instead else usual
        data = discovery["data"]
        for part in [data] if "feeds" in data else data.values():
            for feed in part["feeds"]:
                feed["url"] = f"{self.url}/gbfs/{feed['name']}.json"
        self.instead["gbfs"] = discovery

    def show_status(self, path):
        """Serve a recorded status, and set the clock to its time."""
        self.instead["station_status"] = path.read_bytes()
        document = json.loads(path.read_bytes())
        time = document.get("last_updated") or document["lastUpdatedOther"]
        self.now = datetime.fromisoformat(time) if isinstance(time, str) else datetime.fromtimestamp(time, UTC)

    def answer(self, request):
        name = _feed_name(request)
        body = self.instead[name] if name in self.instead else self.document(name)
        if body is None:
            return Reply(status=404)
        if not self.etags:
            return body
        etag = f'"{hashlib.sha256(repr(body).encode()).hexdigest()}"'
        return (
            Reply(status=304) if request.headers.get("if-none-match") == etag else Reply(body, headers={"ETag": etag})
        )


def _feed_name(request):
    return request.path.rpartition("/")[2].removesuffix(".json")
