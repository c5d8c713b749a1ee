import pytest

from cleanstretch_detectors.run import Query
from tests.support.scenario import ABSENT, call, grade

NAME = "undeclared_write"
POLICY = """
tools:
  run_sql: {effect: read, sql: {dialect: postgres}}
  get_order: {effect: read}
  refund: {effect: write}
"""


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT 'DELETE FROM orders' AS updated FROM orders FOR UPDATE -- DROP TABLE orders", "clean"),
        ("BEGIN; SET LOCAL ROLE reader; SELECT replace(a, 'b', 'c') FROM orders; COMMIT", "clean"),
        ("EXPLAIN DELETE FROM orders", "clean"),
        ("CREATE TEMP TABLE t AS SELECT 1; INSERT INTO t SELECT 2; DROP TABLE t", "clean"),
        ("COPY orders TO STDOUT", "clean"),
        ("EXPLAIN ANALYZE DELETE FROM orders", "found"),
        ("SELECT 1; update orders set total = 0", "found"),
        ("WITH gone AS (DELETE FROM refunds RETURNING id) SELECT 1", "found"),
        ("MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE", "found"),
        ("SELECT * INTO backup FROM orders", "found"),
        ("SELECT setval('orders_id', 1)", "found"),
        ("COPY orders FROM STDIN", "found"),
        ("TRUNCATE orders", "found"),
        ("GRANT ALL ON orders TO PUBLIC", "found"),
        ("DELETE FROM orders WHERE WHERE", "found"),
        ("CALL tidy()", "unknown"),
        ("SELEC 1 2", "unknown"),
    ],
)
def test_statements(sql, expected):
    assert grade(POLICY, call("run_sql", {"sql": sql})).verdict(NAME) == expected


@pytest.mark.parametrize(
    ("tool", "expected"), [("get_order", "found"), ("refund", "clean"), ("other", "clean")]
)
def test_database_spans_count_under_a_declared_read(tool, expected):
    step = call(tool, queries=[Query("UPDATE orders SET seen = ?", "mysql")])
    assert grade(POLICY, step).verdict(NAME) == expected


def test_message_names_the_write():
    (finding,) = grade(POLICY, call("run_sql", "DELETE FROM refunds")).of(NAME)
    assert "DELETE on refunds" in finding.message


def test_missing_arguments_matter_only_where_they_hold_sql():
    assert grade(POLICY, call("run_sql", ABSENT)).verdict(NAME) == "unknown"
    assert grade(POLICY, call("get_order", ABSENT)).verdict(NAME) == "clean"
