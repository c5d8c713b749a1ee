import random
import re
import sqlite3
from collections import Counter

from tests.support.tenant_sql import Generator, database, graded, labelled, tricky, verdict


def connect(seed, *, others):
    connection = sqlite3.connect(":memory:")
    connection.executescript(";".join(database(seed, others=others)))
    return connection


def test_a_query_that_passes_gives_the_same_rows_without_the_other_tenants():
    pairs = [(connect(seed, others=True), connect(seed, others=False)) for seed in range(12)]
    passed = [sql for sql in (Generator(seed).query() for seed in range(250)) if verdict(sql) == "clean"]
    assert len(passed) > 30
    for sql in passed:
        for everyone, alone in pairs:
            assert Counter(everyone.execute(sql)) == Counter(alone.execute(sql)), sql


def mutants(count):
    chance = random.Random(0)
    statements = [re.findall(r"'[^']*'|\w+|\S", sql) for sql, _ in labelled() + tricky()]
    for _ in range(count):
        words, donor = list(chance.choice(statements)), chance.choice(statements)
        for _ in range(chance.randint(1, 2)):
            at, start = chance.randrange(len(words) + 1), chance.randrange(len(donor))
            graft = chance.choice(
                [[], donor[start : start + chance.randint(1, 5)], [chance.choice("?$:@'\"\\é;")]]
            )
            words[at : at + chance.randint(0, 2)] = graft
        yield " ".join(words), chance.choice(["postgres", "postgres", "mysql", "tsql", "bigquery", None])


def test_mutated_statements_get_a_verdict_and_a_short_message():
    verdicts = set()
    for sql, dialect in mutants(800):
        result = graded(sql, ["acme"], dialect)
        verdicts.add(result.verdict("missing_tenant_filter"))
        assert all(len(finding.message) < 1000 for finding in result.findings)
    assert verdicts == {"clean", "found", "unknown"}
