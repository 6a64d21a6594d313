"""The command line. Commands import what they need when they run, so that the quick ones stay quick."""

from pipeline.cli import (
    decision_commands,
    review_commands,
    run_commands,
    serve_command,
    setup_commands,
    status_commands,
)
from pipeline.cli.command import main

__all__ = [
    "decision_commands",
    "main",
    "review_commands",
    "run_commands",
    "serve_command",
    "setup_commands",
    "status_commands",
]
