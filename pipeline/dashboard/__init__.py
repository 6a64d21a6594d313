"""Dashboards: their definitions, their queries on production, and their charts."""
