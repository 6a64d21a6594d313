"""Great Expectations takes seconds to import. This spares it what a run does not need."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any


class _Statistics:
    """Stands for `scipy.stats`, which only the rules about a distribution use."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy.stats"), name)


@contextmanager
def quick_import() -> Iterator[None]:
    scipy, stand_in = vars(import_module("scipy")), _Statistics()
    with ExitStack() as afterwards:
        if gc.isenabled():
            gc.disable()  # Importing makes many objects and no garbage.
            afterwards.callback(gc.enable)
        scipy.setdefault("stats", stand_in)
        afterwards.callback(lambda: scipy["stats"] is stand_in and scipy.pop("stats"))
        yield
