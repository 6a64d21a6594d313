"""Lists that page, throttle and fail as the public documentation of well-known services describes."""

import math
import time
from base64 import b64encode

from tests.support.web import Reply


def invented(count):
    return [
        {"id": f"r{n:03}", "name": f"record {n}", "updated_at": f"2026-03-01T{n // 60:02}:{n % 60:02}:00Z"}
        for n in range(count)
    ]


class Service:
    """`before` maps the number of a coming request to a reply in its place, or to something that happens first."""

    SIZE = "limit"

    def __init__(self, records, size=100):
        self.records, self.size, self.before = records, size, {}

    def __call__(self, request):
        event, self.before = self.before.get(1), {n - 1: event for n, event in self.before.items() if n > 1}
        if isinstance(event, Reply):
            return event
        if event:
            event()
        asked = request.query | request.json
        listed = [r for r in self.records if r.get("updated_at", "") >= asked.get("updated_since", "")]
        return self.page(listed, asked, int(asked.get(self.SIZE, self.size)))


def _after(listed, name):
    return [record["id"] for record in listed].index(name) + 1 if name else 0


class Stripe(Service):
    PAGING, RECORDS = {"last": "id", "param": "starting_after"}, "data"
    THROTTLED = Reply({"error": {"type": "invalid_request_error", "code": "rate_limit"}}, 429)
    BROKEN = Reply({"error": {"type": "api_error"}}, 500)

    def page(self, listed, asked, size):
        if unknown := asked.keys() - {"limit", "starting_after", "updated_since"}:
            return Reply({"error": {"code": "parameter_unknown", "param": unknown.pop()}}, 400)
        start = _after(listed, asked.get("starting_after"))
        return {"object": "list", "url": "/v1", "has_more": start + size < len(listed), "data": listed[start:][:size]}


class HubSpot(Service):
    PAGING, RECORDS = {"token": "paging.next.after", "param": "after"}, "results"
    THROTTLED = Reply({"status": "error", "errorType": "RATE_LIMIT", "policyName": "TEN_SECONDLY_ROLLING"}, 429)
    BROKEN = Reply(b"<html>Bad gateway</html>", 502)

    def page(self, listed, asked, size):
        start = _after(listed, asked.get("after"))
        page = listed[start:][:size]
        more = start + size < len(listed) and {"after": page[-1]["id"], "link": f"?after={page[-1]['id']}"}
        return {"results": page} | ({"paging": {"next": more}} if more else {})


class Slack(Service):
    PAGING, RECORDS = {"token": "response_metadata.next_cursor", "param": "cursor"}, "members"
    THROTTLED = Reply({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": 30})
    BROKEN = Reply({"ok": False, "error": "fatal_error", "members": []})

    def page(self, listed, asked, size):
        cursors = [b64encode(f"user:{record['id']}".encode()).decode() for record in listed] + [""] * size
        if asked.get("cursor", "") not in cursors:
            return {"ok": False, "error": "invalid_cursor"}
        start = cursors.index(asked["cursor"]) if asked.get("cursor") else 0
        following = cursors[start + size] if listed else ""
        return {"ok": True, "members": listed[start:][:size], "response_metadata": {"next_cursor": following}}


class GitHub(Service):
    PAGING, RECORDS, SIZE = {"next": "link"}, "", "per_page"
    BROKEN = Reply([{"id": "r100"}], cut_at=5)

    @property
    def THROTTLED(self):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 60}
        return Reply({"message": "API rate limit exceeded"}, 403, headers)

    def page(self, listed, asked, size):
        number = int(asked.get("page", 1))
        query = "&".join(f"{name}={value}" for name, value in (asked | {"page": number + 1}).items())
        link = {"Link": f'<?{query}>; rel="next"'} if number * size < len(listed) else {}
        return Reply(listed[(number - 1) * size :][:size], headers=link)


class Numbered(Service):
    PAGING, RECORDS, SIZE = {"page": "page"}, "data", "per_page"
    THROTTLED, BROKEN = Reply(status=429), Reply(status=503)

    def page(self, listed, asked, size):
        number, pages = int(asked.get("page", 1)), math.ceil(len(listed) / size)
        if number > max(pages, 1):
            return Reply({"error": "no such page"}, 404)
        return {"page": number, "total_pages": pages, "data": listed[(number - 1) * size :][:size]}


SERVICES = [Stripe, HubSpot, Slack, GitHub, Numbered]


def source_for(site, **more):
    service = site.answer
    return {"type": "http", "url": site.url, "records": service.RECORDS, "paging": service.PAGING} | more
