"""Pyarrow imports pandas by itself if it can, which takes longer than all the work of a small run."""

import sys
from functools import cache


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This command does without pandas", name=name)


@cache
def do_without_pandas() -> None:
    """From here on it is as if pandas were not installed, unless it is already imported.

    There is no way back, since pyarrow looks only once. So call it only in a command's own process, for its last work.
    """
    sys.meta_path.insert(0, _NoPandas())
