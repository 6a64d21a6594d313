"""Pyarrow imports pandas by itself if it can, which takes longer than all the work of a small run."""

import sys


def do_without_pandas() -> None:
    """From here on it is as if pandas were not installed, unless it is already imported.

    There is no way back, since pyarrow looks only once. So call it only in a command's own process, for its last work.
    """
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
