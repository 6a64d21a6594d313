"""Finds a record wherever production keeps it, for `forget`."""
