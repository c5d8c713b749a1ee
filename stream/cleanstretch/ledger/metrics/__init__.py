"""The metrics' names and labels. Their counters are kept in the ledger."""
