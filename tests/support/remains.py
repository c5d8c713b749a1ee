"""Looks for a value wherever a ledger could hold it."""

import zstandard

from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import scan_all


def rows_with(store, text):
    """The tables with the text in a key or a row, decompressed."""
    found = {str(tally) for tally in Tally if any(text in key for key in store.totals(tally))}
    for table in Table:
        for key, row in scan_all(store, table):
            plain = zstandard.decompress(row) if row.startswith(zstandard.FRAME_HEADER) else row
            if text in key or text.encode() in plain:
                found.add(str(table))
    return found


def files_with(folder, *needles):
    """Needles are text, or bytes such as a compressed row's."""
    wanted = [needle.encode() if isinstance(needle, str) else needle for needle in needles]
    contents = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {name for name, content in contents.items() if any(needle in content for needle in wanted)}
