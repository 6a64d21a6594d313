"""Reads somebody else's database for a source. It is here because only the store writes SQL."""
