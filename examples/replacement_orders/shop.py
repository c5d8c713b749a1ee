"""The shop's tools. Their bodies write to a real file, `shop.sqlite3`, which `eval` never touches."""

import os
import sqlite3
from contextlib import closing

from cleanstretch import agent

ORDERS = {"A100": "desk lamp", "A200": "kettle"}


def _sql(statement: str, *values: str) -> list[dict]:
    with closing(sqlite3.connect("shop.sqlite3", isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        database.execute("CREATE TABLE IF NOT EXISTS replacements (order_id TEXT, item TEXT)")
        return [dict(row) for row in database.execute(statement, values)]


@agent.tool
def get_order(order_id: str) -> dict:
    return {"order_id": order_id, "item": ORDERS[order_id], "status": "delivered"}


@agent.tool
def list_replacements(order_id: str) -> list[dict]:
    return _sql("SELECT * FROM replacements WHERE order_id = ?", order_id)


@agent.tool
def create_replacement(order_id: str, item: str) -> dict:
    _sql("INSERT INTO replacements VALUES (?, ?)", order_id, item)
    if os.environ.pop("SHOP_LOSES_A_RESPONSE", None):
        raise TimeoutError("the shop did not answer in 10 s")
    return {"status": "created"}
