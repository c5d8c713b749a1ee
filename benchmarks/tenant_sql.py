"""Holds the tenant check against real execution on PostgreSQL.

    python -m benchmarks.tenant_sql postgresql://postgres@127.0.0.1/postgres [--queries 2000]

It works in schemas of its own, in one transaction that it rolls back. A statement leaks if, on any of the
databases, it changes another tenant's rows, or its outcome differs from that on acme's rows alone.
"""

import argparse
from collections import Counter

import psycopg

from tests.support.tenant_sql import TABLES, Generator, database, tricky, verdict

DATABASES = 20
CONTENTS = " UNION ALL ".join(f"SELECT tenant_id = 'acme', '{t}', t::text FROM {t} t" for t in TABLES)


def outcome(connection, schema, sql):
    """The result with acme's rows afterwards, and the other tenants' rows afterwards."""
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(f"SET LOCAL search_path = {schema}")
            results = [sorted(map(repr, r)) for r in connection.execute(sql).results() if r.description]
            rows = sorted(connection.execute(CONTENTS))
    except psycopg.IntegrityError:
        return "conflict", None
    return (results, [row for row in rows if row[0]]), [row for row in rows if not row[0]]


def leaks(connection, sql, untouched):
    for seed in range(DATABASES):
        mine, theirs = outcome(connection, f"all_{seed}", sql)
        if mine != outcome(connection, f"own_{seed}", sql)[0] or theirs not in (None, untouched[seed]):
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--queries", type=int, default=2000)
    options = parser.parse_args()
    with psycopg.connect(options.url, prepare_threshold=None) as db, db.transaction(force_rollback=True):
        for seed in range(DATABASES):
            for schema, others in ((f"all_{seed}", True), (f"own_{seed}", False)):
                db.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
                db.execute(";".join(database(seed, others=others)))
        untouched = [outcome(db, f"all_{seed}", "SELECT 1")[1] for seed in range(DATABASES)]
        generated = [(Generator(seed).query(), None) for seed in range(options.queries)]
        for name, statements in (("tricky", tricky()), ("generated", generated)):
            counts = Counter()
            for sql, label in statements:
                leaked, said = leaks(db, sql, untouched), verdict(sql)
                counts["leaked" if leaked else "no leak seen", said] += 1
                if label not in (None, leaked) or (leaked and said == "clean"):
                    print(f"leaked: {leaked}, label: {label}, check: {said}: {sql}")
            for (ran, said), count in sorted(counts.items()):
                print(f"{name}: {ran}, {said}: {count}", flush=True)


if __name__ == "__main__":
    main()
