"""Put this in Airflow's dags folder. Both paths must exist on every worker."""

import os

from pipeline.airflow.dags import dags

workspace = os.environ.get("LOCKGATE_WORKSPACE", "/srv/lockgate")
python = os.environ.get("LOCKGATE_PYTHON", "/srv/lockgate/.venv/bin/python")

globals().update(dags(workspace, python))
