"""Which tests are quick, which start first, and where their files go."""

import os
import shutil
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
MEMORY = "/dev/shm"
# Started late, one of these would leave the other workers idle at the end.
LONGEST = (
    "airflow",
    "run/test_crashes.py",
    "run/test_folder_machine.py",
    "run/test_state_machine.py",
    "setup/test_demo.py",
)
QUICK = (
    "checks",
    "definition",
    "manual/test_reference.py",
    "rows",
    "sources/test_file_layout.py",
    "sources/test_files.py",
    "store/test_writing.py",
    "store/test_promotion.py",
    "run/test_quarantine.py",
)
SERVERS = {"server", "site", "hook"}


def lies_in(test, places):
    return any(test.path.is_relative_to(TESTS / place) for place in places)


def is_quick(test):
    on_postgres = hasattr(test, "callspec") and test.callspec.params.get("database") == "postgres"
    needs_more = on_postgres or SERVERS & set(test.fixturenames) or test.get_closest_marker("starts_processes")
    return lies_in(test, QUICK) and not needs_more


def keep_temporary_files_in_memory():
    """Every commit waits for the disk, and no test cuts the power."""
    if "TMPDIR" in os.environ or not os.access(MEMORY, os.W_OK):
        return
    # A container's is often too small, or runs no script.
    if shutil.disk_usage(MEMORY).free > 4 * 2**30 and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = MEMORY
