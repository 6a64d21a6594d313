"""The command line. Commands import the heavier parts when they run, so that the quick ones stay quick."""

from importlib import import_module

from pipeline.cli.command import main

__all__ = ["main"]

# Each registers its commands, and `--help` lists them in this order.
for _group in ("setup", "run", "status", "review", "decision", "correction", "transfer"):
    import_module(f"pipeline.cli.{_group}_commands")
import_module("pipeline.cli.serve_command")
