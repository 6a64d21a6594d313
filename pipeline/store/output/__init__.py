"""Reads rows out of the store: for a diff, the list of quarantine, an export or a copy."""
