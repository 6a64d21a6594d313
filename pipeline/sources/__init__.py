"""Sources. Each yields chunks of records as text, says how much it covered, and gives the next cursor."""

from contextlib import AbstractContextManager

from pipeline.definition.source_settings import FileSource, Source, SqlSource
from pipeline.sources.pull import Pull, Request


def open_source(settings: Source, request: Request) -> AbstractContextManager[Pull]:
    if isinstance(settings, SqlSource):
        from pipeline.sources.sql import open_sql

        return open_sql(settings, request)
    if isinstance(settings, FileSource):
        from pipeline.sources.files import open_file

        return open_file(settings, request)
    from pipeline.sources.feeds import open_feed

    return open_feed(settings, request)
