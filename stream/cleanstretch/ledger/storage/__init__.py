"""Ordered tables with atomic commits: all that the journal and the ledger ask of a database."""
