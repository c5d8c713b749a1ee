"""The table `run_terms` in SQLite, indexed by FTS5.

FTS5 gives its matches in the order of their row ids, so a row's id begins with the time in its key. The newest
matches then cost the same however many older ones there are.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from cleanstretch.ledger.storage.store import TERM_BYTES, TIME_KEY_LENGTH

SCHEMA = """
CREATE TABLE IF NOT EXISTS run_terms (key TEXT UNIQUE NOT NULL, value NOT NULL, id INTEGER PRIMARY KEY);
CREATE VIRTUAL TABLE IF NOT EXISTS run_terms_index
    USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
"""
_SERIAL_BITS = 24
"""The end of an id numbers the rows of one slot of time, which is 17 ms long."""
_LAST_SERIAL = (1 << _SERIAL_BITS) - 1
_LAST_TIME = (1 << 63) - 1
_INSERT = f"""
INSERT INTO run_terms VALUES (?1, ?2,
    coalesce((SELECT max(id) + 1 FROM run_terms WHERE id BETWEEN ?3 AND ?3 + {_LAST_SERIAL}), ?3))"""
_MATCHES = """
SELECT id, key FROM run_terms_index CROSS JOIN run_terms ON id = run_terms_index.rowid
WHERE run_terms_index MATCH ? AND run_terms_index.rowid BETWEEN ? AND ? ORDER BY run_terms_index.rowid DESC"""


def write(db: sqlite3.Connection, rows: dict[str, bytes | None]) -> None:
    """In order of key, since FTS5 starts a new segment whenever ids fall."""
    changes: list[tuple[str | None, int, str]] = []
    for key, value in sorted(rows.items()):
        old = db.execute("SELECT id, value FROM run_terms WHERE key = ?", (key,)).fetchone()
        if old:
            db.execute("DELETE FROM run_terms WHERE id = ?", old[:1])
            changes.append(("delete", old[0], _text(old[1])))
        if value is not None:
            row_id = db.execute(_INSERT, (key, value, _slot(key))).lastrowid
            changes.append((None, row_id or 0, _text(value)))
    db.executemany("INSERT INTO run_terms_index (run_terms_index, rowid, terms) VALUES (?, ?, ?)", changes)


def search(db: sqlite3.Connection, terms: Sequence[bytes], start: str, stop: str, limit: int) -> list[str]:
    first, last = (
        db.execute(f"SELECT {end}(key) FROM run_terms WHERE key >= ? AND key < ?", (start, stop)).fetchone()[
            0
        ]
        for end in ("min", "max")
    )
    if first is None or last is None:
        return []
    keys: list[str] = []
    slot_end = 0
    wanted = _text(b"".join(terms)), _slot(first), _slot(last) + _LAST_SERIAL
    with closing(db.execute(_MATCHES, wanted)) as matches:
        for row_id, key in matches:
            # A slot's rows are in the order in which they came, so each slot is read to its end.
            if len(keys) >= limit and row_id | _LAST_SERIAL != slot_end:
                break
            slot_end = row_id | _LAST_SERIAL
            if start <= key < stop:
                keys.append(key)
    return sorted(keys, reverse=True)[:limit]


def drop_deleted(db: sqlite3.Connection) -> None:
    """Until its segments are merged, FTS5 keeps a deleted row's terms."""
    db.execute("INSERT INTO run_terms_index (run_terms_index) VALUES ('optimize')")


def _text(terms: bytes) -> str:
    return terms.hex(" ", -TERM_BYTES)


def _slot(key: str) -> int:
    return min(int(key[:TIME_KEY_LENGTH], 16), _LAST_TIME) & ~_LAST_SERIAL
