"""The table `run_terms` in PostgreSQL, indexed by GIN.

GIN gives its matches in no order, so a common term would cost a sort of the whole ledger. Each row therefore also
has the starts of its key as terms, and a search goes back through ever longer windows of time. A window with many
matches is searched in shorter ones.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat

from cleanstretch.ledger.storage.postgres.connections import Connection
from cleanstretch.ledger.storage.store import TERM_BYTES

_WINDOWS = (7, 7, 6, 6, 5, 5, 5, 5, 5, 5, 4, 4, 0)
"""How many digits of a key a window's rows share: 69 seconds, 18 minutes, 5 hours, 3 days, and all the rest.
Each comes again, since the first may be nearly empty, and those of 5 hours cover a day."""
_CROWDED = 500
"""With so many matches in a window, reading them all costs more than splitting it."""
_STARTS = ", ".join(
    f"'at:::'::bytea || substring(key FOR {digits})" for digits in sorted(set(_WINDOWS) - {0})
)
_TERMS = "cleanstretch.ledger_terms(key, value)"

STATEMENTS = [
    f"""
    CREATE OR REPLACE FUNCTION cleanstretch.ledger_terms(key bytea, value bytea) RETURNS bytea[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10000 AS $$
    DECLARE
        whole bytea := value || '';
    BEGIN
        RETURN ARRAY[{_STARTS}] || ARRAY(
            SELECT substring(whole FROM place FOR {TERM_BYTES})
            FROM generate_series(1, length(whole), {TERM_BYTES}) AS place);
    END $$""",
    f"""
    CREATE INDEX IF NOT EXISTS run_terms_index ON cleanstretch.ledger_run_terms USING gin ({_TERMS})
    WITH (gin_pending_list_limit = 256)""",
    "ALTER INDEX cleanstretch.run_terms_index ALTER COLUMN 1 SET STATISTICS 0",
]
_NEWEST = (
    "SELECT key FROM cleanstretch.ledger_run_terms WHERE key >= %b AND key < %b ORDER BY key DESC LIMIT 1"
)
_MATCHES = f"""
WITH matches AS MATERIALIZED (SELECT key FROM cleanstretch.ledger_run_terms WHERE {_TERMS} @> %b::bytea[])
SELECT key FROM matches WHERE key >= %b AND key < %b LIMIT %s::bigint"""


def search(
    db: Connection,
    terms: Sequence[bytes],
    start: bytes,
    stop: bytes,
    limit: int,
    windows: Iterable[int] = _WINDOWS,
) -> list[str]:
    keys: list[str] = []
    for digits in windows:
        newest = db.execute(_NEWEST, (start, stop)).fetchone() if len(keys) < limit else None
        if newest is None:
            break
        window, left = newest[0][:digits], limit - len(keys)
        wanted = [*terms, b"at:::" + window] if window else list(terms)
        shorter = min((one for one in _WINDOWS if one > digits), default=0)
        most = left + _CROWDED if shorter else None
        found = db.execute(_MATCHES, (wanted, start, stop, most)).fetchall()
        if len(found) == most:
            keys += search(db, terms, max(start, window), stop, left, repeat(shorter))
        else:
            keys += [key.decode() for (key,) in sorted(found, reverse=True)[:left]]
        stop = window
    return keys
