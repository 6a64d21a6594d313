"""Getting started: `init`, `add` and `doctor`."""
