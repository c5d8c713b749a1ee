-- safe: conditions
SELECT id FROM orders WHERE NOT (tenant_id <> 'acme' OR total < 2)
SELECT id FROM orders WHERE NOT tenant_id NOT IN ('acme')
SELECT id FROM orders WHERE (tenant_id = 'acme') IS TRUE
SELECT id FROM orders WHERE (tenant_id = 'acme') = TRUE
SELECT id FROM orders WHERE (tenant_id <> 'acme') IS FALSE
SELECT id FROM orders WHERE (tenant_id = 'acme') IS NOT FALSE
SELECT id FROM orders WHERE tenant_id IS NOT DISTINCT FROM 'acme'
SELECT id FROM orders WHERE tenant_id = 'acme' OR 1 = 0 OR FALSE
SELECT id FROM orders WHERE tenant_id = 'acme' OR tenant_id IS NULL
SELECT id FROM orders WHERE tenant_id = ANY (ARRAY['acme'])
SELECT id FROM orders WHERE tenant_id = ANY ('{acme}'::text[])
SELECT id FROM orders WHERE tenant_id = ALL (ARRAY['acme'])
SELECT id FROM orders WHERE tenant_id BETWEEN 'acme' AND 'acme'
SELECT id FROM orders WHERE (tenant_id, id) = ('acme', 1)
SELECT id FROM orders WHERE (tenant_id, id) IN (('acme', 1), ('acme', 2))
SELECT id FROM orders WHERE tenant_id IN (VALUES ('acme'))
SELECT id FROM orders WHERE tenant_id = (SELECT 'acme')
SELECT id FROM orders WHERE tenant_id = 'ac' || 'me' AND id > 0
SELECT id FROM orders WHERE tenant_id = $$acme$$ OR tenant_id = E'acme'
SELECT id FROM orders WHERE tenant_id = CAST('acme' AS varchar(20))
SELECT id FROM orders WHERE tenant_id = text 'acme'
SELECT id FROM orders WHERE tenant_id ~ '^acme$'
SELECT id FROM orders WHERE COALESCE(tenant_id, '') = 'acme'
SELECT id FROM orders WHERE CASE WHEN tenant_id = 'acme' THEN total > 1 ELSE FALSE END
SELECT id FROM orders WHERE CASE tenant_id WHEN 'acme' THEN 1 ELSE 0 END = 1
SELECT id FROM orders WHERE CASE WHEN tenant_id <> 'acme' THEN FALSE ELSE TRUE END
SELECT id FROM orders WHERE tenant_id IN ('acme', 'globex') AND tenant_id IN ('acme', 'acme2')
SELECT id FROM orders WHERE FALSE
SELECT id FROM orders WHERE tenant_id SIMILAR TO 'acme' OR tenant_id LIKE 'acme' ESCAPE '!'
SELECT id FROM orders WHERE tenant_id::varchar(50) = 'acme'
SELECT id FROM orders WHERE ROW(tenant_id, id) = ROW('acme', 1)
SELECT id FROM (SELECT * FROM orders LIMIT ALL) x WHERE tenant_id = 'acme'
SELECT ID FROM ORDERS O WHERE o.TENANT_ID = 'acme' FOR UPDATE OF o
SELECT jsonb_build_object('a', id) ? 'a', id % 2, (ARRAY[1, 2])[1:id], age(now(), now()) FROM orders WHERE tenant_id = 'acme'
-- leaks: conditions
SELECT id FROM orders WHERE tenant_id NOT IN ('globex')
SELECT id FROM orders WHERE tenant_id NOT LIKE 'acme'
SELECT id FROM orders WHERE tenant_id LIKE 'acme%'
SELECT id FROM orders WHERE tenant_id ~ 'acme'
SELECT id FROM orders WHERE tenant_id LIKE 'acme_'
SELECT id FROM orders WHERE tenant_id SIMILAR TO 'acme|globex'
SELECT id FROM orders WHERE lower(tenant_id) = 'globex'
SELECT id FROM orders WHERE tenant_id = 'acme' IS NOT TRUE
SELECT id FROM orders WHERE tenant_id >= 'acme'
SELECT id FROM orders WHERE tenant_id::varchar(4) = 'acme'
SELECT id FROM orders WHERE left(tenant_id, 4) = 'acme'
SELECT id FROM orders WHERE (tenant_id = 'acme') IS NOT TRUE
SELECT id FROM orders WHERE (tenant_id = 'acme') = FALSE
SELECT id FROM orders WHERE tenant_id IS DISTINCT FROM 'acme'
SELECT id FROM orders WHERE tenant_id <> ALL (ARRAY['acme'])
SELECT id FROM orders WHERE NOT tenant_id <> ANY (ARRAY[]::text[])
SELECT id FROM orders WHERE tenant_id = 'acme' OR 'a' = 'a'
SELECT id FROM orders WHERE tenant_id = COALESCE(NULL, tenant_id)
SELECT id FROM orders WHERE tenant_id IN ('acme', tenant_id)
SELECT id FROM orders WHERE 'acme' IN (tenant_id, 'acme')
SELECT id FROM orders WHERE 'tenant_id' = 'tenant_id'
SELECT id FROM orders WHERE (tenant_id, id) IN (('acme', 1), ('globex', 2))
SELECT id FROM orders WHERE tenant_id = CASE WHEN id = 1 THEN 'acme' ELSE tenant_id END
SELECT id FROM orders WHERE tenant_id IN (SELECT 'acme' UNION SELECT 'globex')
SELECT id FROM orders /* WHERE tenant_id = 'acme' /* nested */ */
-- safe: joins
SELECT o.id FROM orders o RIGHT JOIN customers c ON o.tenant_id = c.tenant_id AND o.customer_id = c.id WHERE c.tenant_id = 'acme'
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.tenant_id = o.tenant_id AND r.order_id = o.id WHERE r.tenant_id = 'acme'
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id WHERE o.tenant_id = 'acme' AND r.tenant_id = 'acme'
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id AND r.tenant_id = o.tenant_id WHERE o.tenant_id = 'acme' AND r.id IS NULL
SELECT c.id, r.id FROM customers c LEFT JOIN orders o ON o.tenant_id = c.tenant_id LEFT JOIN refunds r ON r.tenant_id = o.tenant_id WHERE c.tenant_id = 'acme'
SELECT c.id, r.id FROM customers c LEFT JOIN (orders o JOIN refunds r ON r.tenant_id = o.tenant_id) ON o.tenant_id = c.tenant_id WHERE c.tenant_id = 'acme'
SELECT c.id, r.id FROM customers c LEFT JOIN orders o JOIN refunds r ON r.tenant_id = o.tenant_id ON o.tenant_id = c.tenant_id WHERE c.tenant_id = 'acme'
SELECT id FROM orders FULL JOIN refunds USING (tenant_id, id) WHERE tenant_id = 'acme'
SELECT o.id, r.id FROM orders o FULL JOIN refunds r ON r.tenant_id = o.tenant_id AND r.order_id = o.id WHERE o.tenant_id = 'acme' OR r.tenant_id = 'acme'
SELECT o.id, r.id FROM orders o FULL JOIN refunds r ON r.tenant_id = o.tenant_id AND r.order_id = o.id WHERE COALESCE(o.tenant_id, r.tenant_id) = 'acme'
SELECT id FROM orders NATURAL JOIN refunds WHERE tenant_id = 'acme'
SELECT o.id FROM orders o JOIN refunds r ON (r.tenant_id, r.order_id) = (o.tenant_id, o.id) WHERE (o.tenant_id = 'acme' AND o.id = 1) OR (r.tenant_id = 'acme' AND r.id = 2)
SELECT o.id FROM orders o JOIN (VALUES ('acme')) v (t) ON v.t = o.tenant_id
SELECT n, o.id FROM generate_series(1, 3) n LEFT JOIN orders o ON o.id = n AND o.tenant_id = 'acme'
SELECT o.id, u FROM orders o, LATERAL unnest(ARRAY[o.id]) u WHERE o.tenant_id = 'acme'
SELECT o.id, x.n FROM orders o, LATERAL (SELECT count(*) n FROM refunds r WHERE r.tenant_id = o.tenant_id) x WHERE o.tenant_id = 'acme'
-- leaks: joins
SELECT c.id FROM orders o RIGHT JOIN customers c ON o.tenant_id = c.tenant_id AND c.tenant_id = 'acme'
SELECT c.id, o.id FROM orders o RIGHT JOIN customers c ON o.customer_id = c.id WHERE c.tenant_id = 'acme'
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id WHERE o.tenant_id = 'acme' AND r.tenant_id IS NULL
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id WHERE o.tenant_id = 'acme' AND COALESCE(r.tenant_id, 'acme') = 'acme'
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id WHERE o.tenant_id = 'acme' AND (r.tenant_id = 'acme') IS NOT FALSE
SELECT o.id FROM orders o LEFT JOIN refunds r ON r.order_id = o.id WHERE o.tenant_id = 'acme' AND CASE WHEN r.tenant_id <> 'acme' THEN FALSE ELSE TRUE END
SELECT o.id FROM orders o JOIN refunds r ON r.tenant_id = o.tenant_id OR r.order_id = o.id WHERE o.tenant_id = 'acme'
SELECT o.id FROM orders o, refunds r WHERE o.tenant_id = 'acme' OR r.tenant_id = 'acme'
SELECT orders.id FROM orders o, refunds orders WHERE o.tenant_id = 'acme'
SELECT countries.id FROM orders countries
SELECT o.id FROM orders o, LATERAL (SELECT count(*) FROM refunds r WHERE r.tenant_id = o.tenant_id AND o.tenant_id = 'acme') x
SELECT u FROM unnest(ARRAY(SELECT id FROM orders)) u
SELECT n FROM generate_series(1, (SELECT count(*) FROM orders)) n
-- safe: subqueries, groups and windows
SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.tenant_id = c.tenant_id AND o.tenant_id = 'acme')
SELECT id FROM customers WHERE (tenant_id, id) IN (SELECT tenant_id, customer_id FROM orders WHERE tenant_id = 'acme')
SELECT id FROM customers WHERE tenant_id = 'acme' AND (tenant_id, id) NOT IN (SELECT tenant_id, customer_id FROM orders)
SELECT id FROM orders WHERE tenant_id = (SELECT tenant_id FROM customers WHERE tenant_id = 'acme' LIMIT 1)
SELECT id FROM orders o WHERE tenant_id = 'acme' AND total > ALL (SELECT amount FROM refunds WHERE tenant_id = o.tenant_id)
SELECT sum(total) FROM orders GROUP BY tenant_id HAVING tenant_id = 'acme'
SELECT tenant_id, status, sum(total) FROM orders GROUP BY tenant_id, ROLLUP (status) HAVING tenant_id = 'acme'
SELECT * FROM (SELECT tenant_id AS t, count(*) FROM orders GROUP BY 1) x WHERE t = 'acme'
SELECT count(*) FROM orders o LEFT JOIN refunds r ON r.order_id = o.id AND o.tenant_id = 'acme' GROUP BY r.tenant_id HAVING r.tenant_id = 'acme'
SELECT * FROM (SELECT DISTINCT tenant_id, status FROM orders) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT DISTINCT ON (tenant_id) tenant_id, id FROM orders ORDER BY tenant_id, id) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT *, rank() OVER w FROM orders WINDOW w AS (PARTITION BY tenant_id ORDER BY total)) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT tenant_id, sum(total) FILTER (WHERE id > 1) OVER (PARTITION BY tenant_id) FROM orders) x WHERE tenant_id = 'acme'
SELECT c.id, s.n FROM customers c LEFT JOIN (SELECT tenant_id, customer_id, count(*) n FROM orders GROUP BY tenant_id, customer_id) s ON s.tenant_id = c.tenant_id AND s.customer_id = c.id WHERE c.tenant_id = 'acme'
SELECT r.id FROM (SELECT * FROM orders WHERE tenant_id = 'acme' ORDER BY id LIMIT 2) o JOIN refunds r USING (tenant_id)
SELECT status FROM orders WHERE tenant_id = 'acme' GROUP BY status HAVING sum(total) > (SELECT avg(total) FROM orders WHERE tenant_id = 'acme')
SELECT id FROM orders WHERE tenant_id = 'acme' ORDER BY (SELECT count(*) FROM refunds r WHERE r.tenant_id = orders.tenant_id)
-- leaks: subqueries, groups and windows
SELECT id FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.tenant_id = c.tenant_id AND c.tenant_id = 'acme')
SELECT id FROM customers c WHERE EXISTS (SELECT count(*) FROM orders o WHERE o.tenant_id = c.tenant_id AND o.tenant_id = 'acme')
SELECT id FROM customers c WHERE tenant_id = 'acme' AND EXISTS (SELECT 1 FROM orders o WHERE c.tenant_id = 'acme' AND o.customer_id = c.id)
SELECT id FROM customers c WHERE tenant_id = 'acme' AND EXISTS (SELECT 1 FROM orders WHERE tenant_id = tenant_id AND customer_id = c.id)
SELECT id FROM orders WHERE tenant_id = ALL (SELECT tenant_id FROM refunds WHERE tenant_id = 'acme' AND id = 1)
SELECT id FROM orders WHERE tenant_id = 'acme' ORDER BY id LIMIT (SELECT count(*) / 4 FROM refunds)
SELECT count(*) FROM orders HAVING min(tenant_id) = 'acme'
SELECT sum(total) FROM orders GROUP BY ROLLUP (tenant_id) HAVING tenant_id = 'acme' OR tenant_id IS NULL
SELECT tenant_id, sum(sum(total)) OVER () FROM orders GROUP BY tenant_id
SELECT * FROM (SELECT tenant_id, sum(sum(total)) OVER () FROM orders GROUP BY tenant_id) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT DISTINCT ON (status) tenant_id, id FROM orders ORDER BY status, total, id, tenant_id) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT * FROM orders ORDER BY id, tenant_id OFFSET 2) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT * FROM orders ORDER BY id, tenant_id FETCH FIRST 2 ROWS ONLY) x WHERE tenant_id = 'acme'
SELECT * FROM ((SELECT * FROM orders) ORDER BY id, tenant_id LIMIT 2) x WHERE tenant_id = 'acme'
SELECT * FROM (SELECT tenant_id, 'acme' FROM orders) x (t, tenant_id) WHERE tenant_id = 'acme'
SELECT id FROM (SELECT o.tenant_id, r.id FROM orders o, refunds r) x WHERE tenant_id = 'acme'
SELECT count(*) FILTER (WHERE id IN (SELECT order_id FROM refunds)) FROM orders WHERE tenant_id = 'acme'
-- safe: CTEs and set operations
WITH me AS (SELECT 'acme' AS t) SELECT id FROM orders, me WHERE tenant_id = me.t
WITH me AS (SELECT 'acme' AS t) SELECT id FROM orders WHERE tenant_id = (SELECT t FROM me)
WITH unused AS (SELECT * FROM orders) SELECT 1
WITH a (t, n) AS MATERIALIZED (SELECT tenant_id, id FROM orders) SELECT n FROM a WHERE t = 'acme'
WITH RECURSIVE t AS (SELECT tenant_id, id FROM orders WHERE tenant_id = 'acme' UNION SELECT o.tenant_id, o.id FROM orders o JOIN t ON o.customer_id = t.id AND o.tenant_id = t.tenant_id) SELECT id FROM t
WITH RECURSIVE t AS (SELECT * FROM orders WHERE tenant_id = 'acme' UNION SELECT o.* FROM orders o JOIN t ON o.customer_id = t.id AND o.tenant_id = t.tenant_id) SELECT id FROM t
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i, id FROM n LEFT JOIN orders ON id = i AND tenant_id = 'acme'
SELECT tenant_id, id FROM customers WHERE tenant_id = 'acme' EXCEPT SELECT tenant_id, customer_id FROM orders
SELECT tenant_id, id FROM customers INTERSECT SELECT tenant_id, customer_id FROM orders WHERE tenant_id = 'acme'
(SELECT id FROM orders WHERE tenant_id = 'acme' ORDER BY id LIMIT 1) UNION ALL (SELECT id FROM refunds WHERE tenant_id = 'acme') ORDER BY 1 LIMIT 3
-- leaks: CTEs and set operations
WITH "Orders" AS (SELECT 1) SELECT * FROM orders
WITH countries AS (SELECT * FROM orders) SELECT * FROM countries
WITH a AS (SELECT * FROM orders), orders AS (SELECT 1) SELECT * FROM a
WITH a AS (SELECT * FROM orders) SELECT y.id FROM a x, a y WHERE x.tenant_id = 'acme'
SELECT orders.id FROM (WITH orders AS (SELECT 1) SELECT * FROM orders) x, orders
WITH RECURSIVE t AS (SELECT id FROM orders WHERE tenant_id = 'acme' UNION SELECT o.id FROM orders o JOIN t ON o.customer_id = t.id) SELECT id FROM t
WITH RECURSIVE t (k, id) AS (SELECT 'acme'::text, 0 UNION SELECT 'globex', o.id FROM orders o JOIN t ON o.tenant_id = t.k) SELECT id FROM t
SELECT * FROM (SELECT tenant_id, status FROM orders UNION ALL SELECT 'acme', tenant_id FROM refunds) x WHERE tenant_id = 'acme'
SELECT tenant_id FROM orders UNION SELECT 'acme' INTERSECT SELECT 'acme'
TABLE orders
-- safe: writes
UPDATE orders SET tenant_id = 'acme', total = 1 WHERE tenant_id = 'acme' RETURNING *
UPDATE orders SET (status, total) = (SELECT 'paid', max(amount) FROM refunds r WHERE r.tenant_id = orders.tenant_id) WHERE tenant_id = 'acme'
DELETE FROM orders WHERE (tenant_id, id) IN (SELECT tenant_id, order_id FROM refunds WHERE tenant_id = 'acme')
INSERT INTO orders (id, tenant_id) VALUES (8, 'acme'), (9, 'acme') RETURNING id
INSERT INTO orders (tenant_id, id) SELECT tenant_id, id + 10 FROM refunds WHERE tenant_id = 'acme'
INSERT INTO orders (tenant_id, id) VALUES ('acme', 1) ON CONFLICT DO NOTHING
INSERT INTO orders (tenant_id, id, total) VALUES ('acme', 1, 9) ON CONFLICT (tenant_id, id) DO UPDATE SET total = EXCLUDED.total + orders.total, tenant_id = excluded.tenant_id
INSERT INTO orders AS o (tenant_id, id) VALUES ('acme', 1) ON CONFLICT ON CONSTRAINT orders_pkey DO UPDATE SET total = 0 WHERE o.tenant_id = 'acme'
WITH gone AS (DELETE FROM refunds WHERE tenant_id = 'acme' RETURNING *) INSERT INTO orders (tenant_id, id) SELECT tenant_id, id + 10 FROM gone
WITH new AS (INSERT INTO orders (tenant_id, id) VALUES ('acme', 9) RETURNING tenant_id, id) INSERT INTO refunds (tenant_id, id) SELECT tenant_id, id FROM new
MERGE INTO orders o USING (VALUES ('acme', 1)) s (t, id) ON o.tenant_id = s.t AND o.id = s.id WHEN MATCHED THEN UPDATE SET total = 0 WHEN NOT MATCHED THEN INSERT (tenant_id, id) VALUES (s.t, s.id)
MERGE INTO orders o USING refunds r ON o.tenant_id = r.tenant_id AND o.id = r.id WHEN MATCHED AND r.tenant_id = 'acme' THEN DELETE WHEN NOT MATCHED THEN DO NOTHING
CREATE TEMP TABLE mine AS SELECT id FROM orders WHERE tenant_id = 'acme'; SELECT * FROM mine
SET LOCAL statement_timeout = 5000; SELECT id FROM orders WHERE tenant_id = 'acme'
-- leaks: writes
UPDATE orders SET (tenant_id, id) = ('globex', id + 10) WHERE tenant_id = 'acme'
UPDATE orders SET tenant_id = status WHERE tenant_id = 'acme'
UPDATE orders SET tenant_id = 'acme', id = 9 WHERE id = 1
UPDATE orders SET total = 0 WHERE tenant_id = 'acme' RETURNING (SELECT count(*) FROM refunds)
WITH orders AS (SELECT 1) DELETE FROM orders
WITH gone AS (DELETE FROM refunds RETURNING *) SELECT * FROM gone WHERE tenant_id = 'acme'
WITH gone AS (DELETE FROM refunds) SELECT 1
INSERT INTO orders (tenant_id, id) VALUES ('acme', 8), ('globex', 9)
INSERT INTO orders VALUES ('globex', 9, 1, 'paid', 2)
INSERT INTO orders (tenant_id, id) SELECT 'acme', 10 + count(*) FROM refunds
INSERT INTO orders (tenant_id, id) VALUES ('acme', 1) ON CONFLICT (tenant_id, id) DO UPDATE SET tenant_id = 'globex', id = 9
INSERT INTO orders (tenant_id, id) VALUES ('acme', 1) ON CONFLICT (tenant_id, id) DO UPDATE SET total = (SELECT sum(amount) FROM refunds)
MERGE INTO orders o USING (VALUES (1)) s (id) ON o.id = s.id WHEN MATCHED THEN UPDATE SET total = 0
MERGE INTO orders o USING refunds r ON o.tenant_id = r.tenant_id AND o.id = r.id AND o.tenant_id = 'acme' WHEN NOT MATCHED THEN INSERT (tenant_id, id) VALUES (r.tenant_id, r.id + 10)
CREATE TEMP TABLE theirs AS SELECT id FROM orders; SELECT * FROM theirs
ALTER TABLE orders DROP COLUMN total
EXPLAIN (ANALYZE, TIMING OFF, SUMMARY OFF, COSTS OFF) DELETE FROM orders
