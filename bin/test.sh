#!/bin/sh
# Lints, type-checks and tests. Arguments go to pytest: `-m quick` takes the tests that start no server or process.
set -eu
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
# shellcheck source=bin/environment.sh
. bin/environment.sh
prepare_environment "$PWD" requirements-dev.txt
.venv/bin/python -m ruff check .
.venv/bin/python -m ruff format --check .
.venv/bin/python -m mypy
.venv/bin/lint-imports --no-cache --no-logo
.venv/bin/python -m pytest --numprocesses auto --dist worksteal "$@"
