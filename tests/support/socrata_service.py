"""An imitation of Socrata's SODA 2.1, as far as its documentation describes it."""

import random
import re

from tests.support.web import Reply

PATH = "/resource/wg3w-h783"
_CONDITION = re.compile(r"(\w+) (>=|<) '([^']+)'")


def error(status, code):
    return Reply({"code": code, "error": True, "message": code}, status)


class Socrata:
    def __init__(self, rows=()):
        self.rows = list(rows)
        # Columns that the publisher has dropped.
        self.dropped = set()
        # Called with each query. If it returns anything, that is the answer.
        self.interfere = lambda query: None
        self._random = random.Random(0)

    def __call__(self, request):
        query = request.query
        if request.path != f"{PATH}.json":
            return error(404, "dataset.missing")
        if (reply := self.interfere(query)) is not None:
            return reply
        rows = list(self.rows)
        for text in filter(None, query.get("$where", "").split(" AND ")):
            if not (condition := _CONDITION.fullmatch(text)):
                return error(400, "query.compiler.malformed")
            name, operator, bound = condition.groups()
            rows = [row for row in rows if (row[name][:19] >= bound) == (operator == ">=")]
        if count := re.fullmatch(r"count\(\*\) AS (\w+)", query.get("$select", "")):
            return [{count[1]: str(len(rows))}]
        columns = query["$select"].split(",") if "$select" in query else None
        if self.dropped.intersection(columns or ()):
            return error(400, "query.soql.no-such-column")
        # Whatever the order leaves open differs from request to request.
        self._random.shuffle(rows)
        order = [name for name in query.get("$order", "").split(",") if name]
        rows.sort(key=lambda row: [row[name] for name in order])
        offset = int(query.get("$offset", 0))
        page = rows[offset : offset + int(query.get("$limit", 1000))]
        return [{name: row[name] for name in columns or row if row.get(name) is not None} for row in page]
