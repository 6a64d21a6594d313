"""Everything in which SQLite differs from Postgres."""
