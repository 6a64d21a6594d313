"""A whole dataset at one version, for people who have no Lockgate: as a SQLite file, or as a folder of CSV files."""
