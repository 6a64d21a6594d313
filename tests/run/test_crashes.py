"""All or nothing, whatever stops a run: SIGKILL, a full disk or a dropped connection."""

import itertools
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pipeline import store
from tests.support.crashes import Twins
from tests.support.harness import require
from tests.support.postgres_server import SETTINGS, postgres_programs, throwaway_postgres

SLICES = 4


@pytest.mark.parametrize("first", range(1, SLICES + 1))
def test_a_run_killed_at_any_step_leaves_one_whole_version_and_the_next_run_recovers(tmp_path, database, first):
    twins = Twins(tmp_path, database)
    twins.play(lambda: None)
    for step in itertools.count(first, SLICES):
        if not twins.play(lambda step=step: twins.kill_at_step(step)):
            break
    # One of each comes from the first and the last round, which nothing killed.
    assert twins.endings["old"] > 5 and twins.endings["new"] > 1
    with store.reading(twins.victim.workspace, "shop") as db:
        assert db.change_sets() == []


@pytest.mark.parametrize("step", [3, 12, 25, 60, 85, 100])
def test_the_very_first_run_can_be_killed_too(tmp_path, database, step):
    twins = Twins(tmp_path, database)
    assert twins.play(lambda: twins.kill_at_step(step))


def test_runs_killed_at_random_moments_recover(tmp_path, database):
    assert sum(Twins(tmp_path, database).soak(kills=8, seed=1).values()) == 8


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=777", "tmpfs", folder], capture_output=True
        ).returncode:
            pytest.skip("this user may not mount a small file system")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def squeeze(twins, disk, step):
    """Runs with ever more room, until one fits."""

    def run_with(free):
        (disk / "filler").write_bytes(b"x" * max(0, shutil.disk_usage(disk).free - free))
        record = twins.victim.run(None, now=twins.now)
        (disk / "filler").unlink()
        return record

    twins.play(lambda: None)
    for free in itertools.count(0, step):
        record = twins.play(lambda free=free: run_with(free))
        if record.outcome == "promoted":
            break
        message = record.findings[-1].message
        assert record.exit_code == 1 and any(words in message for words in ("full", "No space", "disk I/O")), message
    assert free > 2 * step


def test_a_full_disk_under_sqlite(tmp_path):
    with small_disk(8) as disk:
        (tmp_path / "victim").symlink_to(disk)
        squeeze(Twins(tmp_path, "sqlite", rows=1000), disk, 24_576)


def test_a_full_disk_under_postgres(tmp_path):
    require(postgres_programs(), "Postgres")
    # Autovacuum deletes a cache file that the next connection must write, and so a run would fail before it began.
    with small_disk(24) as disk, throwaway_postgres([*SETTINGS, "-c", "autovacuum=off"]) as server:
        (disk / "tables").mkdir()
        shutil.chown(disk / "tables", "postgres")
        server.admin(f"CREATE TABLESPACE small LOCATION '{disk / 'tables'}'")
        with server.database("TABLESPACE small") as url:
            squeeze(Twins(tmp_path, url, rows=1000), disk, 40_960)


@contextmanager
def flaky_link(port, cuts_after):
    """A proxy that drops the connection once it has passed on a message for which `cuts_after` is true."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
                for end in (self.request, upstream):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    sender = select.select([self.request, upstream], [], [])[0][0]
                    if not (message := sender.recv(65536)):
                        return
                    (upstream if sender is self.request else self.request).sendall(message)
                    if sender is self.request and cuts_after(message):
                        # Let the server act on it, and lose only the answer.
                        select.select([upstream], [], [], 0.2)
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        yield proxy.server_address[1]
        proxy.shutdown()


def run_through(twins, server, cuts_after):
    with flaky_link(server.port, cuts_after) as port:
        twins.victim.configure(database=twins.victim.database.replace(f":{server.port}/", f":{port}/"))
        record = twins.victim.run(None, now=twins.now)
    twins.victim.configure()
    return record


def test_a_dropped_connection_leaves_one_whole_version_and_the_outcome_says_which(tmp_path, server, postgres):
    twins = Twins(tmp_path, postgres)
    for cut in itertools.count(4, 17):
        messages = itertools.count(1)
        published = twins.endings["new"]
        record = twins.play(
            lambda cut=cut, messages=messages: run_through(twins, server, lambda _: next(messages) == cut)
        )
        assert record.in_doubt or (record.outcome == "promoted") == (twins.endings["new"] > published)
        if record.outcome == "promoted":
            break
        assert record.exit_code == 1
    assert twins.endings["old"] > 5


def test_a_commit_whose_answer_is_lost_is_not_reported_as_unpublished(tmp_path, server, postgres):
    twins, sent = Twins(tmp_path, postgres), []

    def promotions_commit(message):
        sent.append(message)
        return b"COMMIT" in message and any(b'INSERT INTO "shop"."_versions"' in earlier for earlier in sent)

    record = twins.play(lambda: run_through(twins, server, promotions_commit))
    assert (record.outcome, record.in_doubt, twins.endings) == ("error", True, {"old": 0, "new": 1})
    assert "either the whole of version 0 or the whole of the next" in twins.victim.log
    assert twins.victim.json("show", "shop", 1)["outcome"] == "promoted"
