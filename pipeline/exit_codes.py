"""The exit codes, and which of several wins. The wrapper asks with `python -m pipeline.exit_codes CODE...`."""

import sys
from collections.abc import Iterable

ERROR, INVALID, BLOCKED, HELD, BUSY = 1, 2, 3, 4, 5
_GRAVEST_FIRST = (INVALID, ERROR, BLOCKED, HELD, BUSY)


def worst_exit_code(codes: Iterable[int]) -> int:
    """A code that is none of ours means that a command was killed or could not start."""
    failed = set(codes) - {0}
    return next((code for code in _GRAVEST_FIRST if code in failed), ERROR if failed else 0)


if __name__ == "__main__":
    print(worst_exit_code(map(int, sys.argv[1:])))
