"""A run from end to end: staging, the verdict, promotion and reporting."""
