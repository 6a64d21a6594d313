"""Importing this does, once and ahead of time, what would otherwise delay each worker's first chunk."""

import gc

import pandas  # noqa: F401

from pipeline.rows import entries  # noqa: F401

# So that the workers forked from here share these objects' memory, and their collector skips them.
gc.freeze()
