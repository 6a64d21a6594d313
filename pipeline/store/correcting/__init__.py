"""A steward's corrections, and the rows to which they apply."""
