"""Runs the SQL that users write: models, views, tests and dashboards."""
