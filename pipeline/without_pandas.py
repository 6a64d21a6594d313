"""Pyarrow imports pandas by itself if it can, which takes longer than all the work of a small run."""

import sys


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This command does without pandas", name=name)


_REFUSAL = _NoPandas()


def do_without_pandas() -> None:
    """From here on it is as if pandas were not installed, unless it is already imported.

    Pyarrow looks for pandas' missing values only once, so no DataFrame can be trusted afterwards. Call it only in a
    command's own process, for its last work.
    """
    if _REFUSAL not in sys.meta_path:
        sys.meta_path.insert(0, _REFUSAL)


def import_pandas_for_nanoseconds() -> None:
    """Without it, pyarrow has no Python value for them."""
    import pyarrow as pa

    if _REFUSAL in sys.meta_path:
        sys.meta_path.remove(_REFUSAL)
    pa.nulls(0).to_pandas()  # This makes it look again.
