"""A folder that does not outlive its process."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """It may hold sensitive values, so a waiting shell removes it if this process is killed."""
    removal = ["/bin/sh", "-c", 'read -r _; rm -rf "$1"', "sh"]
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as folder,
        subprocess.Popen([*removal, folder], stdin=subprocess.PIPE, start_new_session=True) as shell,
    ):
        try:
            yield Path(folder)
        finally:
            shell.kill()  # A process that the dataset's code has forked may keep the pipe open.
