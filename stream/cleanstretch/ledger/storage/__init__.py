"""Ordered tables with atomic commits: all that the journal and the ledger ask of a database."""

from cleanstretch.ledger.storage.store import FORMAT, Database, Store

__all__ = ["FORMAT", "Database", "Store"]
