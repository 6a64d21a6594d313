"""The error log, the changelog and the terminal, all rendered from run records and the ledger."""
