"""A throwaway MariaDB on loopback."""

import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql

from tests.support.postgres_server import free_port

PASSWORD = "s3cret-of-the-reader"
# These show up anything that depends on the server's own habits.
HABITS = ["--default-time-zone=-05:00", "--sql-mode=", "--transaction-isolation=READ-COMMITTED"]
SMALL = ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0"]


def mariadb_program():
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class MariaDb:
    def __init__(self, port, socket):
        self.port, self._socket = port, socket
        self._numbers = itertools.count()

    def connect(self, database=None):
        return pymysql.connect(
            unix_socket=self._socket, user="root", database=database, autocommit=True, ssl_disabled=True
        )

    @contextmanager
    def database(self):
        """A URL for a user who may only read, and the owner's cursor."""
        name = f"test_{next(self._numbers)}"
        with self.connect() as connection, connection.cursor() as owner:
            owner.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
            owner.execute(f"GRANT SELECT ON {name}.* TO reader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
            owner.execute(f"USE {name}")
            yield f"mariadb+pymysql://reader:{PASSWORD}@127.0.0.1:{self.port}/{name}", owner


@contextmanager
def throwaway_mariadb():
    with tempfile.TemporaryDirectory(prefix="lockgate-mariadb-") as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", *SMALL]
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        server, log = MariaDb(free_port(), f"{folder}/socket"), Path(folder, "server.log")
        listening = ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        command = [mariadb_program(), *options, *listening, "--skip-name-resolve", f"--log-error={log}", *HABITS]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + 120
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                yield server
            finally:
                process.kill()
