"""Airflow: `dags` runs in its environment, and `task` in Lockgate's. Neither imports the other."""
