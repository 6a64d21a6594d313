"""Getting started: `init`, `add`, `doctor` and `demo`."""
