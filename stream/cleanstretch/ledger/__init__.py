"""Everything that is stored, written once for every store."""
