"""Imported before `warm` for a dataset that has a suite."""

import gc

from pipeline.rows import expectations

gc.disable()  # Importing makes many objects and no garbage.
try:
    expectations.warm_up()
    gc.freeze()
finally:
    gc.enable()
