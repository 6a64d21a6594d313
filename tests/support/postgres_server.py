"""A throwaway Postgres on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "s3cret-of-the-pipeline"
# Unlike the C locale and UTC, these show up anything that depends on the server's own habits.
SETTINGS = ["-c", "TimeZone=Asia/Kathmandu", "-c", "DateStyle=German", "-c", "extra_float_digits=-3"]
# No test cuts the power, or reads the server's log of changes.
SETTINGS += ["-c", "fsync=off", "-c", "full_page_writes=off", "-c", "wal_level=minimal", "-c", "max_wal_senders=0"]
SETTINGS += ["-c", "max_wal_size=128MB"]
# The server would spend most of each login on hashing the password for SCRAM.
SETTINGS += ["-c", "password_encryption=md5"]


def postgres_programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return found[-1] and Path(found[-1]).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, port):
        self.port = port
        self._numbers = itertools.count()

    def url(self, database, role="pipeline"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def admin(self, *statements, database="postgres"):
        with psycopg.connect(self.url(database, "postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    @contextmanager
    def database(self, options=""):
        name = f"test_{next(self._numbers)}"
        self.admin(f"CREATE DATABASE {name} {options}", f"GRANT CREATE ON DATABASE {name} TO pipeline, analyst")
        yield self.url(name)
        self.admin(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def throwaway_postgres(settings=SETTINGS):
    programs, port = postgres_programs(), free_port()
    # Postgres refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="lockgate-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        locale = ["--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        call("initdb", "-U", "postgres", "--auth=password", "--pwfile=password", "--no-sync", "-E", "UTF8", *locale)
        options = " ".join(["-p", str(port), "-h", "127.0.0.1", "-k", folder, *settings])
        call("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            server = Server(port)
            server.admin(
                f"ALTER ROLE postgres PASSWORD '{PASSWORD}'",
                *(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'" for role in ("pipeline", "analyst")),
            )
            yield server
        finally:
            call("pg_ctl", "-m", "immediate", "stop")
