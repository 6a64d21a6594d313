"""The plan that makes and withdraws corrections, and what it works from."""
