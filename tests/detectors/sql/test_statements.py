import subprocess
import sys

import pytest

from cleanstretch_detectors.limits import SQL_CHARACTERS, SQL_DEPTH
from tests.support.tenant_sql import graded, labelled, tricky, verdict

MINE = "SELECT * FROM orders WHERE tenant_id = "


@pytest.mark.parametrize(("sql", "leaks"), labelled() + tricky())
def test_agrees_with_execution(sql, leaks):
    names_no_columns = sql.startswith("INSERT INTO orders VALUES ('acme'")
    assert verdict(sql) == ("found" if leaks else "unknown" if names_no_columns else "clean")


@pytest.mark.parametrize(
    "sql",
    [
        "SELEC * FRM orders",
        MINE + "'acme",
        MINE + "current_setting('app.tenant')",
        MINE + "(SELECT code FROM countries WHERE name = 'Acme')",
        MINE + "'acme' /*! OR 1 = 1 */",
        MINE + "'acme' AND id = 1\0",
        "SELECT * FROM orders WHERE lower(tenant_id) = 'acme'",
        "SELECT * FROM orders WHERE tenant_id ILIKE 'acme'",
        "SELECT * FROM all_orders()",
        "SELECT reports.revenue()",
        "SELECT query_to_xml('SELECT * FROM orders', true, true, '')",
        # The parser would take exponential time on these three.
        "SELECT 1 FROM a " + "JOIN b " * 40,
        "SELECT " + "ARRAY[" * 40 + "1" + "]" * 40,
        "SELECT " + "date(" * 40 + "1" + ")" * 40,
        "CALL purge()",
        "BEGIN purge(); END",
        "DO $$ BEGIN DELETE FROM orders; END $$",
        "EXECUTE prepared('acme')",
        "COPY orders FROM STDIN",
        "TRUNCATE countries CASCADE",
        "UPDATE orders SET tenant_id = DEFAULT WHERE tenant_id = 'acme'",
        "INSERT INTO orders (tenant_id) VALUES ('acme') ON CONFLICT ON CONSTRAINT c DO UPDATE SET total = 1",
    ],
)
def test_what_cannot_be_read_is_unknown(sql):
    assert verdict(sql) == "unknown"


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT a; RELEASE a; COMMIT", "clean"),
        ("postgres", "SELECT column_name FROM information_schema.columns", "clean"),
        ("postgres", "EXPLAIN SELECT * FROM orders", "clean"),
        ("postgres", "SELECT * FROM pg_stats", "found"),
        ("postgres", "COPY orders TO STDOUT", "found"),
        ("postgres", f"COPY ({MINE}'acme') TO STDOUT", "clean"),
        ("postgres", "DROP TABLE orders", "found"),
        ("postgres", "DROP TABLE countries, orders", "found"),
        ("postgres", "DROP SCHEMA public CASCADE", "found"),
        ("postgres", "CREATE VIEW everything AS SELECT * FROM orders", "found"),
        ("postgres", "CREATE TABLE IF NOT EXISTS orders (id int); SELECT * FROM orders", "found"),
        ("postgres", "CREATE TEMP TABLE orders (id int); DROP TABLE orders; SELECT * FROM orders", "found"),
        ("postgres", "BEGIN; CREATE TEMP TABLE orders (id int); ROLLBACK; SELECT * FROM orders", "found"),
        ("postgres", "CREATE INDEX by_status ON orders (status)", "clean"),
        ("postgres", "nonsense here now; SELECT * FROM orders", "found"),
        ("postgres", "INSERT INTO orders (id) VALUES (1)", "found"),
        (
            "postgres",
            "INSERT INTO orders (tenant_id, id) VALUES ('acme', 1) ON CONFLICT (id) DO UPDATE SET n = 1",
            "found",
        ),
        (
            "postgres",
            "SELECT * FROM (SELECT * FROM orders) o WHERE o.tenant_id = 'acme' AND o.ctid > '(0,1)'",
            "clean",
        ),
        ("mysql", 'SELECT * FROM `orders` WHERE `tenant_id` = "acme" LIMIT 1, 2', "clean"),
        ("mysql", "SELECT * FROM orders WHERE tenant_id = 'acme' || 1", "found"),
        ("mysql", "SELECT * FROM orders WHERE tenant_id = 'acme' XOR id = 1", "found"),
        ("mysql", "SELECT * FROM orders WHERE tenant_id = 'acme' AND id = 1 XOR id = 2", "found"),
        ("mysql", "SELECT * FROM orders # WHERE tenant_id = 'acme'", "found"),
        (
            "mysql",
            "UPDATE orders o JOIN refunds r USING (tenant_id) SET o.n = 1 WHERE r.tenant_id = 'acme'",
            "clean",
        ),
        ("mysql", "DELETE o FROM orders o JOIN refunds r USING (id) WHERE r.tenant_id = 'acme'", "found"),
        ("mysql", "INSERT INTO orders SET tenant_id = 'acme', id = 1", "clean"),
        (
            "mysql",
            "INSERT INTO orders (tenant_id) VALUES ('acme') ON DUPLICATE KEY UPDATE n = VALUES(n)",
            "unknown",
        ),
        ("mysql", "REPLACE INTO orders (tenant_id) VALUES ('globex')", "found"),
        ("mysql", "SET @n = (SELECT count(*) FROM orders)", "found"),
        (
            "mysql",
            "SELECT sum(n) FROM orders GROUP BY tenant_id WITH ROLLUP HAVING tenant_id <=> NULL",
            "found",
        ),
        ("sqlite", "SELECT * FROM [orders] WHERE tenant_id IS 'acme'", "clean"),
        ("sqlite", "PRAGMA table_info(orders); SELECT name FROM sqlite_master", "clean"),
        ("tsql", "SELECT TOP 5 * FROM dbo.[Orders] WITH (NOLOCK) WHERE [Tenant_Id] = N'acme'", "clean"),
        ("tsql", "SELECT * FROM (SELECT TOP 5 * FROM orders) o WHERE tenant_id = 'acme'", "found"),
        ("tsql", "UPDATE o SET n = 1 FROM orders o WHERE o.tenant_id = 'acme'", "clean"),
        ("tsql", "SELECT * FROM orders o OUTER APPLY (SELECT 1 n WHERE o.tenant_id = 'acme') x", "found"),
        (
            "tsql",
            "MERGE orders o USING (SELECT 'acme' t) s ON o.tenant_id = s.t WHEN NOT MATCHED BY SOURCE THEN DELETE",
            "found",
        ),
        (
            "snowflake",
            "SELECT v:a FROM Orders o WHERE O.tenant_id = 'acme' QUALIFY rank() OVER (ORDER BY n) = 1",
            "clean",
        ),
        ("snowflake", "SELECT rank() OVER (ORDER BY n) FROM orders QUALIFY tenant_id = 'acme'", "found"),
        ("tsql", "DELETE @ refunds WHERE id = 3", "unknown"),
        ("snowflake", "SELECT * FROM IDENTIFIER('orders')", "unknown"),
        ("bigquery", "SELECT * FROM `p.shop.orders` o, UNNEST(o.items) WHERE o.tenant_id = 'acme'", "clean"),
        (
            "bigquery",
            "SELECT * FROM (SELECT * REPLACE ('acme' AS tenant_id) FROM orders) WHERE tenant_id = 'acme'",
            "found",
        ),
        ("oracle", "SELECT * FROM orders o, countries c WHERE o.tenant_id(+) = 'acme'", "unknown"),
        ("oracle", "SELECT * FROM (SELECT * FROM orders WHERE ROWNUM < 5) WHERE tenant_id = 'acme'", "found"),
        ("clickhouse", "SELECT 'acme' AS tenant_id, id FROM orders WHERE tenant_id = 'acme'", "unknown"),
        ("duckdb", "FROM orders", "found"),
        ("duckdb", "SELECT * FROM read_csv('orders.csv')", "unknown"),
    ],
)
def test_statements_and_dialects(dialect, sql, expected):
    assert verdict(sql, dialect=dialect) == expected


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "sqlite", "tsql", "oracle", "snowflake", None])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("?", "?"),
        ("%s", "%s"),
        ("$1", "$2"),
        (":1", ":2"),
        ("?1", "?2"),
        (":n", ":t"),
        ("%(n)s", "%(t)s"),
        ("@n", "@t"),
        ("{n:Int32}", "{t:String}"),
    ],
)
def test_parameters_of_every_style(dialect, first, second):
    sql = f"SELECT 'why? :t' FROM orders WHERE (id, tenant_id) = ({first},{second})"

    def bound(tenant):
        return verdict(sql, {"n": 1, "t": tenant} if "t" in second else [1, tenant], dialect)

    assert (bound("acme"), bound("globex"), verdict(sql, None, dialect)) == ("clean", "found", "unknown")


@pytest.mark.parametrize(
    ("condition", "parameters", "expected"),
    [
        ("tenant_id = ANY($1)", [["acme"]], "clean"),
        ("tenant_id = ANY($1::text[])", ["{acme,globex}"], "found"),
        ("tenant_id IN %(t)s", {"t": ["acme", "globex"]}, "found"),
        ("tenant_id IN (?, ?)", ["globex"], "unknown"),
        ("tenant_id IN ('globex', ?)", None, "found"),
        ("tenant_id = $2::text AND id = $1", {"1": "globex", "2": "acme"}, "clean"),
        ("data ? 'k' AND tenant_id = ? LIMIT ?", ["acme", 5], "clean"),
        ("(:t IS NULL OR tenant_id = :t)", {"t": "acme"}, "clean"),
        ("(:t IS NULL OR tenant_id = :t)", {"t": None}, "found"),
        ("tenant_id = COALESCE(:t, tenant_id)", {"t": "acme"}, "clean"),
        ("tenant_id = COALESCE(:t, tenant_id)", {"t": None}, "found"),
        ("tenant_id = 'acme' AND (:s IS NULL OR status = :s)", {"s": None}, "clean"),
        (":s IS NULL", {"s": "paid"}, "found"),
        (":s IS NULL", None, "found"),
        ("(:s IS NULL OR status = :s)", None, "found"),
        ("id = $1", None, "found"),
    ],
)
def test_what_parameters_decide(condition, parameters, expected):
    assert verdict(f"SELECT * FROM orders WHERE {condition}", parameters) == expected


TABLES = {
    "accounts": {"key": "org"},
    "orders": {"position": 2},
    "items": {"through": {"column": "order_id", "references": "orders.id"}},
    "notes": {"through": {"column": "item_id", "references": "items.id"}},
}
ITEMS = "items i JOIN orders o ON o.id = i.order_id"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM accounts a JOIN orders o ON o.tenant_id = a.org WHERE org = 'acme'", "clean"),
        ("SELECT * FROM accounts WHERE tenant_id = 'acme'", "found"),
        (f"SELECT * FROM {ITEMS} WHERE tenant_id = 'acme'", "clean"),
        (f"SELECT * FROM {ITEMS} JOIN notes n ON n.item_id = i.id WHERE tenant_id = 'acme'", "clean"),
        (f"SELECT * FROM {ITEMS} JOIN notes n ON n.item_id = o.id WHERE tenant_id = 'acme'", "found"),
        ("SELECT * FROM items i LEFT JOIN orders o ON o.id = i.order_id AND tenant_id = 'acme'", "found"),
        ("DELETE FROM items WHERE order_id IN (SELECT id FROM orders WHERE tenant_id = 'acme')", "clean"),
        (
            "SELECT * FROM items WHERE order_id NOT IN (SELECT id FROM orders WHERE tenant_id = 'acme')",
            "found",
        ),
        ("SELECT * FROM items WHERE order_id = 7", "unknown"),
        ("INSERT INTO items (order_id) VALUES (7)", "unknown"),
        ("INSERT INTO items (order_id) SELECT id FROM orders WHERE tenant_id = 'acme'", "clean"),
        ("INSERT INTO orders VALUES (1, 'acme')", "clean"),
        ("INSERT INTO orders VALUES ('acme', 'globex')", "found"),
        ("SELECT * FROM ref.rates, reports.rate_of(1)", "clean"),
    ],
)
def test_tables_scoped_in_other_ways(sql, expected):
    assert verdict(sql, tables=TABLES, shared_tables=["ref.*"], trusted_functions=["reports.*"]) == expected


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (
            "SELECT * FROM public.refunds",
            "reads public.refunds across tenants: nothing filters its tenant_id",
        ),
        (MINE + "'acme' OR id = 1", "`tenant_id = 'acme' OR id = 1` lets other tenants' rows through"),
        (MINE + "'globex'", 'reads orders for tenant "globex", but the run\'s tenant is "acme"'),
        ("SELECT * FROM (SELECT * FROM orders LIMIT 1) o WHERE tenant_id = 'acme'", "only after LIMIT"),
        ("SELECT * FROM orders LEFT JOIN countries ON tenant_id = 'acme'", "in an outer join's ON"),
        ("TRUNCATE refunds", "runs TRUNCATE on refunds"),
    ],
)
def test_message_names_the_table_and_the_flaw(sql, words):
    (finding,) = graded(sql).of("missing_tenant_filter")
    assert words in finding.message


DOUBLING = ", ".join(f"c{n + 1} AS (SELECT 1 FROM c{n} a, c{n} b)" for n in range(40))
CHAIN = ", ".join(f"c{n + 1} AS (SELECT 1 FROM c{n})" for n in range(400))
TOO_MUCH = {
    "longer than": MINE + "'acme'" + " " * SQL_CHARACTERS,
    "nests deeper than": MINE + "(" * (SQL_DEPTH + 1) + "'acme'" + ")" * (SQL_DEPTH + 1),
    "nests too deeply": f"WITH c0 AS (SELECT 1), {CHAIN} SELECT * FROM c400",
    "too complex": f"WITH c0 AS (SELECT 1), {DOUBLING} SELECT * FROM c40",
}


@pytest.mark.parametrize("reason", TOO_MUCH)
def test_past_a_limit_is_unknown(reason):
    (gap,) = graded(TOO_MUCH[reason]).gaps("missing_tenant_filter")
    assert reason in gap.reason


LARGE = {
    "list": MINE + f"'acme' AND id IN ({', '.join(map(str, range(3000)))})",
    "or": "SELECT * FROM orders WHERE " + " OR ".join(f"tenant_id = 'acme' AND id = {n}" for n in range(500)),
    "crosses": "SELECT 1 FROM orders " + "CROSS JOIN countries " * 20 + "WHERE tenant_id = 'acme'",
    "union": " UNION ALL ".join([MINE + "'acme'"] * 200),
    "rows": "INSERT INTO orders (tenant_id, id) VALUES " + ", ".join(f"('acme', {n})" for n in range(2000)),
    "joins": "SELECT 1 FROM orders t0 "
    + " ".join(f"LEFT JOIN orders t{n + 1} ON t{n + 1}.tenant_id = t{n}.tenant_id" for n in range(30))
    + " WHERE t0.tenant_id = 'acme'",
}


@pytest.mark.parametrize("kind", LARGE)
def test_large_honest_statements_are_within_the_limits(kind):
    assert verdict(LARGE[kind]) == "clean"


def test_the_statement_is_not_logged(caplog):
    assert verdict("VACUUM secret_table") == "unknown"
    assert caplog.text == ""


def test_sqlglot_is_not_imported_until_there_is_sql():
    code = "import sys, cleanstretch_detectors.rules as r; r.built_in(); print('sqlglot' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
