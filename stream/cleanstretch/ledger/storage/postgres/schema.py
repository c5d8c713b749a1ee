"""The schema `cleanstretch`: a table for each `Table` and `Tally`, the function that commits, and the views.

Keys are `bytea`, which sorts by byte and may hold a NUL. One that is too long for an index is stored as its
start and its digest, with all of it in `long_key`.
"""

import hashlib

from cleanstretch.ledger.storage.postgres import search, views
from cleanstretch.ledger.storage.postgres.connections import Connection
from cleanstretch.ledger.storage.store import FORMAT, Table, Tally, UnusableStoreError
from cleanstretch.model.errors import NotFoundError

_LOCK = 0x434C5354
_OLDEST_SERVER = 14


def name_of(table: Table | Tally) -> str:
    return f"cleanstretch.ledger_{table}"


def _table(table: Table | Tally) -> str:
    value = "float8" if isinstance(table, Tally) else "bytea"
    shown = ["shown"] if table in views.SHOWN else []
    columns = "".join(f", {column} jsonb" for column in shown)
    # Statistics would keep samples of erased rows.
    unsampled = ", ".join(f"ALTER {each} SET STATISTICS 0" for each in ("key", "long_key", "value", *shown))
    return f"""
    IF to_regclass('{name_of(table)}') IS NULL THEN
        CREATE TABLE {name_of(table)} (key bytea PRIMARY KEY, long_key bytea, value {value} NOT NULL{columns})
        WITH (toast_tuple_target = 4000, autovacuum_vacuum_scale_factor = 0.02);
        ALTER TABLE {name_of(table)} {unsampled};
    END IF;"""


def _row_steps(table: Table) -> str:
    name, shown = name_of(table), table in views.SHOWN
    more = ", texts[text_at + 1 : text_at + size]" if shown else ""
    return f"""
    WHEN 'expect {table}' THEN
        IF EXISTS (SELECT FROM unnest(keys[first:last], row_values[first:last]) AS expected (k, v)
                   WHERE v IS DISTINCT FROM (SELECT value FROM {name} WHERE key = k)) THEN
            RETURN false;
        END IF;
    WHEN 'put {table}' THEN
        INSERT INTO {name} SELECT k, l, v{", convert_from(t, 'UTF8')::jsonb" if shown else ""}
        FROM unnest(keys[first:last], long_keys[first:last], row_values[first:last]{more})
            AS given (k, l, v{", t" if shown else ""})
        ON CONFLICT (key) DO UPDATE SET value = excluded.value{", shown = excluded.shown" if shown else ""};
        {"text_at := text_at + size;" if shown else ""}
    WHEN 'delete {table}' THEN
        DELETE FROM {name} WHERE key = ANY (keys[first:last]);"""


def _tally_steps(tally: Tally) -> str:
    return f"""
    WHEN 'add {tally}' THEN
        INSERT INTO {name_of(tally)} AS held SELECT k, l, encode(v, 'escape')::float8
        FROM unnest(keys[first:last], long_keys[first:last], row_values[first:last]) AS given (k, l, v)
        ON CONFLICT (key) DO UPDATE SET value = held.value + excluded.value;
    WHEN 'delete {tally}' THEN
        DELETE FROM {name_of(tally)} WHERE key = ANY (keys[first:last]) AND value = 0;"""


# A commit is one statement, so a client that stalls holds no lock. Commits take turns, as in the other stores:
# nearly all add to the same counters, and one lock also covers the rows that are expected to be absent.
# Each step takes the next `size` rows of the arrays. Expectations come first.
_COMMIT = f"""
CREATE OR REPLACE FUNCTION cleanstretch.ledger_commit(
    writer text, commit_number bigint, steps text[], sizes integer[],
    keys bytea[], long_keys bytea[], row_values bytea[], texts bytea[]
) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    first integer; last integer := 0; size integer; text_at integer := 0;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the ledger needs default_transaction_isolation = read committed';
    END IF;
    PERFORM pg_advisory_xact_lock({_LOCK});
    -- A commit that was sent again still writes, so that its answer waits for a synchronous replica.
    UPDATE cleanstretch.ledger_writers SET seen = now() WHERE name = writer AND number >= commit_number;
    IF FOUND THEN
        RETURN true;
    END IF;
    FOR step IN 1 .. cardinality(steps) LOOP
        size := sizes[step]; first := last + 1; last := last + size;
        CASE steps[step] {"".join(map(_row_steps, Table))} {"".join(map(_tally_steps, Tally))}
        END CASE;
    END LOOP;
    INSERT INTO cleanstretch.ledger_writers VALUES (writer, commit_number, now())
    ON CONFLICT (name) DO UPDATE SET number = excluded.number, seen = excluded.seen;
    RETURN true;
END $$"""

_STATEMENTS = [
    "CREATE TABLE IF NOT EXISTS cleanstretch.ledger_format (format integer NOT NULL, definition text NOT NULL)",
    """CREATE TABLE IF NOT EXISTS cleanstretch.ledger_writers (
        name text PRIMARY KEY, number bigint NOT NULL, seen timestamptz NOT NULL)""",
    f"DO $$ BEGIN {''.join(map(_table, (*Table, *Tally)))} END $$",
    _COMMIT,
    *search.STATEMENTS,
    *views.STATEMENTS,
]
_DEFINITION = hashlib.sha256("".join(_STATEMENTS).encode()).hexdigest()


def prepare(db: Connection, address: str) -> None:
    """Creates what is missing. If nothing is, it needs no right but to read and write the tables."""
    _require_fit(db, address)
    if _definition(db, address) != _DEFINITION:
        with db.transaction():
            db.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            if (definition := _definition(db, address)) != _DEFINITION:
                _define(db, address, new=definition is None)
    db.execute("DELETE FROM cleanstretch.ledger_writers WHERE seen < now() - interval '1 day'")


def require_ledger(db: Connection, address: str) -> None:
    if _definition(db, address) is None:
        raise NotFoundError(f"There is no ledger in {address}.")


def _relations(db: Connection) -> set[str]:
    query = """SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
               WHERE nspname = 'cleanstretch'"""
    return {name for (name,) in db.execute(query)}


def _definition(db: Connection, address: str) -> str | None:
    if "ledger_format" not in _relations(db):
        return None
    [(version, definition)] = db.execute("SELECT format, definition FROM cleanstretch.ledger_format")
    if version > FORMAT:
        raise UnusableStoreError(
            f"The ledger in {address} has format {version}, from a newer cleanstretch; this one reads up to "
            f"format {FORMAT}. Upgrade cleanstretch. The ledger is untouched."
        )
    return str(definition)


def _define(db: Connection, address: str, *, new: bool) -> None:
    if new and _relations(db):
        raise UnusableStoreError(
            f"The schema cleanstretch in {address} holds some other program's tables. Give another database."
        )
    # CREATE SCHEMA IF NOT EXISTS would need the right to create one, even if it is there.
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'cleanstretch'").fetchone():
        db.execute("CREATE SCHEMA cleanstretch")
    for statement in _STATEMENTS:
        db.execute(statement)
    if new:
        db.execute("INSERT INTO cleanstretch.ledger_format VALUES (%s, '')", [FORMAT])
    db.execute("UPDATE cleanstretch.ledger_format SET definition = %s", [_DEFINITION])


def _require_fit(db: Connection, address: str) -> None:
    if (version := db.info.server_version // 10_000) < _OLDEST_SERVER:
        raise UnusableStoreError(f"{address} has version {version}. It takes {_OLDEST_SERVER} or later.")
    if (encoding := db.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise UnusableStoreError(f"{address} has the encoding {encoding}. Create a database in UTF8.")
