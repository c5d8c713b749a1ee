"""Bringing a ledger of an earlier format up to date, in any store."""
