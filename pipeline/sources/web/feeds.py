"""Runs an HTTP or Python source to its end, so that a page that fails leaves nothing half read."""

import copy
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from typing import TYPE_CHECKING

from pipeline import secrets
from pipeline.definition.literals import quoted_crash, quoted_failure, quoted_message
from pipeline.errors import Failure, Invalid, Throttled
from pipeline.sources.feed import Feed, Records
from pipeline.sources.pull import Chunk, Pull, Request, SpooledPull, Stream
from pipeline.sources.web import WebSource
from pipeline.sources.web.client import Client
from pipeline.sources.web.connection import Scalar
from pipeline.values import as_text

if TYPE_CHECKING:
    from pipeline.sources.spool import Spool

_ADVICE = "If the service is down, the next run tries again. Otherwise check the source's settings."


def _expanded(request: Request, values: dict[str, Scalar]) -> dict[str, str]:
    expanded = {name: request.workspace.expand(as_text(value) or "") for name, value in values.items()}
    secrets.remember_named(expanded)
    return expanded


class _Activity:
    """Reports what the client does after what the source last said, and not in its place."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress, self._task = progress, ""

    def begin(self, task: str) -> None:
        self._task = task
        self._progress(task)

    def detail(self, detail: str) -> None:
        self._progress(f"{self._task}, {detail}" if self._task else detail)


@contextmanager
def running_feed(settings: WebSource, request: Request, pull: Pull) -> Iterator[tuple[Feed, Iterator[Records]]]:
    """Gives the source's records. Once they are all read, `pull` has its cursor and the rest."""
    url = request.workspace.expand(settings.url or "")
    activity = _Activity(request.progress)
    try:
        with closing(Client(settings, url, request, activity.detail, settings.status_within)) as http:
            feed = Feed(
                http=http,
                url=url,
                settings=_expanded(request, settings.feed_settings),
                now=request.now,
                tables=request.tables,
                cursor=copy.deepcopy(request.cursor) or {},
                progress=activity.begin,
                full=request.full,
                since=request.since,
                until=request.until,
                published=request.published,
            )
            parts = settings.parts(feed, request)
            # Its threads must end before the client does.
            with closing(parts) if isinstance(parts, Generator) else nullcontext():
                yield feed, parts
        pull.cursor, pull.validator = json.loads(json.dumps(feed.cursor)), http.validators
        pull.wait, pull.more = feed.wait, feed.more
        pull.warnings = [quoted_message(text, request.code) if settings.functions else text for text in feed.warnings]
        if pull.more and pull.cursor == (request.cursor or {}):
            raise Failure("it asks to be called again, but has not moved its cursor")
    except (Invalid, Throttled, OSError):
        raise
    except Failure as failure:
        told = quoted_failure(failure, request.code)
        raise Failure(
            f"The source {request.source} cannot be read: {told.message.rstrip('.')}.", told.advice or _ADVICE
        ) from failure
    except Exception as error:
        place, detail = request.code.line_of(error), quoted_crash(error, request.code)
        raise Failure(
            f"The source {request.source} crashed{f' at {place}' if place else ''}: {detail}",
            "The service may have changed what it sends. Ask the dataset's author to look.",
        ) from error


@contextmanager
def open_feed(settings: WebSource, request: Request) -> Iterator[Pull]:
    pull, spools = SpooledPull(), dict[str, "Spool"]()
    size = request.workspace.settings.chunk_rows
    with ExitStack() as resources:
        with running_feed(settings, request, pull) as (_, parts):
            for part in parts:
                from pipeline.sources.nested import Flattener
                from pipeline.sources.spool import Spool

                if part.table not in spools:
                    spools[part.table] = resources.enter_context(closing(Spool(request.workspace.staging)))
                    pull.spooled[part.table] = Stream("complete", spools[part.table])
                stream = pull.spooled[part.table]
                if part.window and part.window not in stream.windows:
                    stream.windows.append(part.window)
                if not part.complete:
                    stream.coverage = "window" if stream.windows else "partial"
                for records in Flattener(request.expected).tables(
                    part.rows, size, keeps_integers=bool(request.read_by)
                ):
                    spools[part.table].append(Chunk(records))
                    request.progress(f"{sum(spool.length for spool in spools.values()):,} records received")
        yield pull
