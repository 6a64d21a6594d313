"""The command line. Commands import what they need when they run, so that the quick ones stay quick."""

from pipeline.cli import deciding, reading, reviewing, running, serving, setting_up
from pipeline.cli.base import main

__all__ = ["deciding", "main", "reading", "reviewing", "running", "serving", "setting_up"]
