"""Imported before `warm` for a dataset that has a suite."""

from pipeline.rows import expectations

expectations.warm_up()
