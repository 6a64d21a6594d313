# The datasets that run when a command names none. Each has a folder under datasets/.
datasets: [subscribers]

# Production is SQLite under prod/ unless you name a Postgres database here or in LOCKGATE_DATABASE.
# database: postgresql://lockgate:${DATABASE_PASSWORD}@localhost/warehouse
