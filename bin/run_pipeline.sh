#!/bin/sh
# Stages the datasets, and promotes those that passed. Usage: run_pipeline.sh [DATASET...]
set -eu
workspace=$(dirname "$(dirname "$(readlink -f "$0")")")
# LOCKGATE_PYTHON names a Python that already has Lockgate, instead of the checkout's own environment.
python=${LOCKGATE_PYTHON:-$workspace/.venv/bin/python}
# shellcheck source=bin/environment.sh
. "$workspace/bin/environment.sh"
[ -n "${LOCKGATE_PYTHON:-}" ] || prepare_environment "$workspace" requirements.txt
# shellcheck source=pipeline/stage_then_promote.sh
. "$workspace/pipeline/stage_then_promote.sh"
