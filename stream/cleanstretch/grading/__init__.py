"""From a trace's events to its receipts, with no storage and no network."""
