"""What went wrong most and what changed, from the ledger's daily totals."""
