"""Importing this does, once and ahead of time, what would otherwise delay each worker's first chunk."""

import gc

from pipeline.rows import entries, expectations  # noqa: F401

expectations.warm_up()
# So that the workers forked from here share these objects' memory, and their collector skips them.
gc.freeze()
