"""The counters that a run adds to once, when it first closes."""

from cleanstretch.ledger.entry import Entry
from cleanstretch.metrics import catalog
from cleanstretch.receipt import Receipt


def count_first_close(entry: Entry, receipt: Receipt) -> None:
    who = entry.who(receipt.agent, receipt.environment)
    entry.count(catalog.RUNS, *who, receipt.path)
    if receipt.path == "unknown":
        entry.count(catalog.UNKNOWN_RUNS, *who, receipt.unchecked[0].cause)
