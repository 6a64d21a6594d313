"""The MBTA's API as a client meets it: keys, versions, filters, conditional requests and the rate limit."""

import json
import math
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime

from datasets.mbta import sample
from tests.support.web import Reply

START = datetime(2025, 3, 4, 14, tzinfo=UTC)
KEY = "a-key-that-was-issued"
PAGING = {"page[limit]", "page[offset]"}
PARAMETERS = {"lines": PAGING, "routes": PAGING | {"filter[listed_route]"}, "stops": PAGING, "vehicles": PAGING}


def error(status, code, headers=None):
    return Reply({"errors": [{"code": code, "status": str(status)}]}, status, headers or {})


def recorded(*paths):
    """The records of recorded responses, each id once. Their links lead to the real service, and are left behind."""
    return list({record["id"]: record for path in paths for record in json.loads(path.read_bytes())["data"]}.values())


class Service:
    """Serves the invented network as it is at `now`, apart from the resources that are set in `records`."""

    def __init__(self):
        self.now = START
        self.records = {}
        # By resource: a page size that the server imposes, and a reply that replaces the answer.
        self.page_sizes = {}
        self.faults = {}
        self.limited_until = 0
        self.answered = []
        self._modified = {}

    def __call__(self, request):
        reply = self._reply(request)
        self.answered.append((request.path, reply.status))
        return reply

    def limit_for(self, seconds):
        self.limited_until = math.ceil(time.time() + seconds)

    def _reply(self, request):
        name, query, headers = request.path.strip("/"), request.query, request.headers
        if headers.get("x-api-key", KEY) != KEY:
            return error(403, "forbidden")
        if name not in PARAMETERS:
            return error(404, "not_found")
        if query.keys() - PARAMETERS[name]:
            return error(400, "bad_request")
        if name in self.faults:
            return self.faults[name]

        records = self._all(name)
        modified = self._last_modified(name, records)
        if "if-modified-since" in headers and parsedate_to_datetime(headers["if-modified-since"]) >= modified:
            return Reply(status=304)
        if time.time() < self.limited_until:
            return error(429, "rate_limited", {"x-ratelimit-remaining": 0, "x-ratelimit-reset": self.limited_until})

        if name == "routes" and query.get("filter[listed_route]") != "false":
            records = [record for record in records if record["attributes"].get("listed_route", True)]
        if name in self.page_sizes:
            query = query | {"page[limit]": self.page_sizes[name]}
        return Reply(
            sample.document(records, f"http://{headers['host']}/{name}", query),
            headers={"Content-Type": "application/vnd.api+json", "Last-Modified": format_datetime(modified, True)},
        )

    def _all(self, name):
        if name in self.records:
            return self.records[name]
        return sample.answer(f"/{name}", {"filter[listed_route]": "false"}, self.now, "")["data"]

    def _last_modified(self, name, records):
        content = json.dumps(records)
        earlier, modified = self._modified.get(name, (None, START))
        if content != earlier:
            modified += timedelta(seconds=1)
            self._modified[name] = content, modified
        return modified
