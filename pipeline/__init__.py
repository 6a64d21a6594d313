"""Lockgate: a data pipeline that publishes to production only when its checks pass."""
