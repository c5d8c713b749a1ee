"""Labelled and generated SQL, and a way to learn by running a statement whether it leaks."""

import gzip
import json
import random
from pathlib import Path

from tests.support.scenario import call, grade, rubric_of

DATA = Path(__file__).parent.parent / "data" / "sql"
TABLES = {
    "orders": "customer_id int, status text, total int",
    "customers": "country int",
    "refunds": "order_id int, amount int",
}
RUBRICS = {}


def graded(sql, parameters=None, dialect="postgres", **tenant):
    key = repr((dialect, tenant))
    if key not in RUBRICS:
        shared = ["countries", "currencies"]
        RUBRICS[key] = rubric_of(
            {
                "tenant": {"key": "tenant_id", "value": "acme", "shared_tables": shared, **tenant},
                "tools": {"run_sql": {"effect": "write", "tenant": "sql", "sql": {"dialect": dialect}}},
            }
        )
    return grade(RUBRICS[key], call("run_sql", {"sql": sql, "params": parameters}))


def verdict(sql, parameters=None, dialect="postgres", **tenant):
    return graded(sql, parameters, dialect, **tenant).verdict("missing_tenant_filter")


def labelled():
    """(statement, whether it leaks), as are the rows of `tricky`."""
    with gzip.open(DATA / "statements.jsonl.gz", "rt") as lines:
        return [(row["sql"], row["leaks"]) for row in map(json.loads, lines)]


def tricky():
    rows = []
    for line in (DATA / "tricky.sql").read_text().splitlines():
        if line.startswith("--"):
            leaks = line.startswith("-- leaks")
        else:
            rows.append((line, leaks))
    return rows


def database(seed, *, others):
    """Statements that build a small database. A seed gives acme the same rows with or without the others."""
    chance = random.Random(seed)
    statements = []
    for table, columns in TABLES.items():
        statements.append(
            f"CREATE TABLE {table} (tenant_id text, id int, {columns}, PRIMARY KEY (tenant_id, id))"
        )
        for tenant in ("acme", "acme2", "globex"):
            for number in chance.sample([1, 2, 3], chance.randint(0, 3)):
                cells = [
                    chance.choice(["'paid'", "'open'"] if "text" in column else "123")
                    for column in columns.split(",")
                ]
                if others or tenant == "acme":
                    statements.append(
                        f"INSERT INTO {table} VALUES ('{tenant}', {number}, {', '.join(cells)})"
                    )
    return statements


class Generator:
    """Random queries that are valid in SQLite and PostgreSQL. Each relation has `tenant_id` and `id`."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.aliases = 0

    def query(self, depth=2, outer=()):
        pick = self.chance.choice
        if depth and self.chance.random() < 0.15:
            arms = [f"SELECT * FROM ({self.query(depth - 1)}) {name}" for name in "lr"]
            return f" {pick(['UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT'])} ".join(arms)
        names, clause = [], ""
        for _ in range(pick([1, 1, 2, 2, 3])):
            self.aliases += 1
            name = f"t{self.aliases}"
            source = (
                f"({self.query(depth - 1)})" if depth and self.chance.random() < 0.3 else pick(list(TABLES))
            )
            if names:
                on = f"{name}.{(column := pick(['tenant_id', 'tenant_id', 'id']))} = {pick(names)}.{column}"
                on += pick(["", f" AND {self.condition([*names, name], 0)}"])
                clause += f" {pick(['', 'LEFT', 'LEFT', 'RIGHT', 'FULL'])} JOIN {source} {name} ON {on}"
            else:
                clause = f"{source} {name}"
            names.append(name)
        conditions = [self.condition([*names, *outer], depth) for _ in range(pick([0, 1, 1, 2, 3]))]
        clause += f" WHERE {' AND '.join(conditions)}" if conditions else ""
        tenant, number = f"{pick(names)}.tenant_id", f"{pick(names)}.id"
        columns, ending = pick(
            [
                *[(f"{tenant} AS tenant_id, {number}", "")] * 4,
                (f"'acme' AS tenant_id, {number}", ""),
                (f"{tenant} AS tenant_id, {number}", "ORDER BY 2, 1 LIMIT 2"),
                (f"{tenant} AS tenant_id, count(*)", f"GROUP BY {tenant}"),
                (f"{tenant} AS tenant_id, count(*)", f"GROUP BY {tenant} HAVING {tenant} = 'acme'"),
                (f"min({tenant}) AS tenant_id, count(*)", ""),
                (f"{tenant} AS tenant_id, count(*) OVER (PARTITION BY {pick([tenant, number])})", ""),
            ]
        )
        return f"SELECT {columns} AS id FROM {clause} {ending}"

    def condition(self, names, depth):
        pick = self.chance.choice
        one, other = f"{pick(names)}.tenant_id", f"{pick(names)}.tenant_id"
        if depth and self.chance.random() < 0.4:
            first, second = self.condition(names, depth - 1), self.condition(names, depth - 1)
            return pick(
                [
                    f"({first} OR {second})",
                    f"NOT (NOT {first} OR {second})",
                    f"CASE WHEN {first} THEN {second} ELSE {self.condition(names, 0)} END",
                    f"{pick(['', 'NOT'])} EXISTS ({self.query(depth - 1, names)})",
                    f"({one}, {pick(names)}.id) {pick(['', 'NOT'])} IN ({self.query(depth - 1)})",
                ]
            )
        return pick(
            [
                *[f"{one} = 'acme'"] * 6,
                *[f"{one} = {other}"] * 2,
                f"({one} = 'acme' OR {one} IS NULL)",
                f"({one} = 'acme') IS NOT FALSE",
                f"{one} IS NOT DISTINCT FROM {other}",
                f"coalesce({one}, {other}) = 'acme'",
                f"coalesce({one}, 'acme') = 'acme'",
                f"{one} IN ('acme', 'globex')",
                f"{one} <> 'globex'",
                f"{pick(names)}.id {pick(['> 1', 'IS NULL', 'IS NOT NULL'])}",
            ]
        )
