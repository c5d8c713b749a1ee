"""The journal and the ledger, written once for every store."""
