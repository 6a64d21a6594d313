"""Everything in which Postgres differs from SQLite."""
