"""The rows of a Postgres COPY. Those that have arrived are taken from libpq, past the driver's wait for each."""

from collections.abc import Iterator

import psycopg
from psycopg.abc import Buffer


def copied_rows(copy: psycopg.Copy) -> Iterator[Buffer]:
    connection = copy.connection.pgconn
    while True:
        size, row = connection.get_copy_data(1)
        if size > 0:
            yield row
        elif size < 0:
            break
        elif awaited := copy.read():
            yield awaited
        else:
            return  # The driver has met the end, and has looked at the outcome.
    # Only the outcome tells a whole result from one that an error has cut short.
    for outcome in list(iter(connection.get_result, None)):
        if outcome.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(outcome)
