import random
import re

import pytest

from cleanstretch_detectors.sql import read
from cleanstretch_detectors.sql.reading import Layout, Scoping
from cleanstretch_detectors.sql.shapes import shape_of
from cleanstretch_detectors.sql.statements import analyse, analyse_shape
from tests.support.tenant_sql import Generator, labelled, tricky

LAYOUT = Layout(
    "tenant_id", ("countries", "currencies"), (("items", Scoping(link="order_id", parent="orders.id")),)
)
OWN = "SELECT * FROM orders WHERE tenant_id = 'acme' AND "
VALUES = [
    "'acme'",
    "'acme'",
    "'globex'",
    "'?'",
    "'{a,b}'",
    "'it''s'",
    "'a\\'",
    "' or x = 1 '",
    "1",
    "1",
    "2.0",
]


def test_statements_that_differ_in_other_columns_values_share_one_reading():
    one, other = (
        f"{OWN} customer = '{name}' AND total > {n} LIMIT 5" for name, n in (("C1", 9), ("C 2", 2.5))
    )
    assert read(one, "postgres", LAYOUT) is read(other, "postgres", LAYOUT)
    assert read(one.replace("acme", "globex"), "postgres", LAYOUT) != read(one, "postgres", LAYOUT)


@pytest.mark.parametrize(
    "condition",
    [
        "note = 'a' -- '",
        "note = 'a' /* ' */",
        "note = 'a' # '",
        "note = 'a\\' AND id = ' AND x = 1",
        "note = 'it''s' AND id = 1",
        "note = $$ AND id = 1 AND $$",
        "note = q'(' AND id = 1 AND ')'",
        "[a AND id = 1 AND b] = c",
        '"a AND id = 1 AND b" = c',
        "note LIKE ' AND id = 1 AND '",
        "note = 'a' || 'b'",
        "note = '?'",
        "order_id = 5",
        "id = 1; DELETE FROM orders",
    ],
)
def test_nothing_is_lifted_from_text_that_could_be_misread(condition):
    assert shape_of(OWN + condition, LAYOUT) == OWN + condition


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM orders WHERE tenant_id = owner AND owner = 'globex'",
        "SELECT * FROM orders WHERE tenant_id = 'acme' OR status = 'paid'",
        f"SELECT * FROM orders WHERE tenant_id = 'acme' OR {'long_' * 20}name = 1",
        "SELECT * FROM (SELECT tenant_id, count(*) FROM orders WHERE tenant_id = x AND (x = 'a' OR x = 'a') "
        "GROUP BY tenant_id) t WHERE tenant_id = 'acme'",
        "WITH RECURSIVE r(t) AS (SELECT code FROM countries WHERE code = 'acme' UNION SELECT code FROM "
        "countries, r WHERE code = 'acme') SELECT * FROM orders, r WHERE tenant_id = t",
    ],
)
def test_a_shape_is_not_used_where_a_lifted_value_matters(sql):
    assert shape_of(sql, LAYOUT) != sql
    assert analyse_shape(shape_of(sql, LAYOUT), "postgres", LAYOUT) is None
    assert read(sql, "postgres", LAYOUT) == analyse(sql, "postgres", LAYOUT)


def variants(statements, chance):
    """Each as it is, and with more conditions, some of which tie another column to the tenant's."""

    def condition():
        column, other = chance.choice(["status", "id"]), chance.choice(["status", "id", "tenant_id"])
        first, second = f"{column} = {chance.choice(VALUES)}", f"{other} = {chance.choice(VALUES)}"
        return chance.choice([first, first, f"({first} OR {second})", f"tenant_id = {column} AND {first}"])

    for sql in statements:
        yield sql, "postgres"
        varied = re.sub(r"\bWHERE ", lambda _: f"WHERE {condition()} AND ", sql)
        yield varied, chance.choice(["postgres", "mysql", "sqlite", "tsql", "bigquery", "oracle", ""])


def test_a_reading_by_shape_equals_the_full_analysis():
    statements = [sql for sql, _ in labelled() + tricky()] + [Generator(seed).query() for seed in range(100)]
    shared = 0
    for sql, dialect in variants(statements, random.Random(0)):
        shape = shape_of(sql, LAYOUT)
        if shape != sql and (reading := analyse_shape(shape, dialect, LAYOUT)) is not None:
            assert reading == analyse(sql, dialect, LAYOUT), (sql, dialect)
            shared += 1
    assert shared > 100
