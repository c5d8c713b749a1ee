"""From a trace's events to its receipts. Everything here is a function of its arguments."""
