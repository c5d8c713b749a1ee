"""One module for each table of the ledger. No other package reads or writes their rows."""
