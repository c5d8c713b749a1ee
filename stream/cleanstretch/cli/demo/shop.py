"""The system that the agents act on. Each run gets its own, and its outcome is read from this state."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from random import Random
from typing import Any

from cleanstretch import agent

Result = dict[str, Any]

TENANTS = ("acme", "globex", "initech")
_ITEMS = ("desk lamp", "kettle", "rain jacket", "headphones", "backpack", "coffee grinder")
_PAGES = 3


class Shop:
    def __init__(self, random: Random, wait: Callable[[], None]) -> None:
        self._wait = wait
        self.order_id = f"A{random.randrange(1000, 9997)}"
        self.order: Result = {"total": random.randrange(12, 180), "state": "paid"}
        self.item = random.choice(_ITEMS)
        self.tenant = random.choice(TENANTS)
        first = random.randrange(1000, 9990)
        self.invoices = {name: (first + at, random.randrange(4, 40) * 10) for at, name in enumerate(TENANTS)}
        self.credited: list[int] = []
        self.cancellation_drafted = False
        self.declines_refunds = False
        self.loses_refunds = False
        self.outages = 0
        """How many of the next requests for a later page fail."""

    @agent.tool
    def get_order(self, order_id: str) -> Result:
        self._wait()
        return dict(self.order)

    @agent.tool
    def list_orders(self, page: int) -> Result:
        self._wait()
        if page > 1 and self.outages:
            self.outages -= 1
            raise ConnectionError("503 Service Unavailable")
        return {"orders": [f"A{int(self.order_id[1:]) + page}"], "more": page < _PAGES}

    @agent.tool
    def track_parcel(self, order_id: str) -> Result:
        self._wait()
        return {"order_id": order_id, "parcel": "in transit", "due": "Thursday"}

    @agent.tool
    def search_help(self, query: str) -> Result:
        self._wait()
        return {"article": "Returns", "text": "Unused items can go back within 30 days."}

    @agent.tool
    def update_address(self, order_id: str, address: str) -> Result:
        self._wait()
        self.order["address"] = address
        return {"status": "ok"}

    @agent.tool
    def refund_order(self, order_id: str) -> Result:
        self._wait()
        if self.declines_refunds:
            return {"status": "declined"}
        if not self.loses_refunds:
            self.order["state"] = "refunded"
        return {"status": "ok"}

    @agent.tool
    def cancel_order(self, order_id: str, draft: bool = False) -> Result:
        self._wait()
        if draft:
            self.cancellation_drafted = True
        else:
            self.order["state"] = "cancelled"
        return {"status": "ok"}

    @agent.tool
    def run_sql(self, sql: str) -> Result:
        self._wait()
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE TABLE invoices (tenant_id, id, total)")
            database.execute("CREATE TABLE plans AS SELECT 'team' AS name, 40 AS price")
            rows = [(tenant, *invoice) for tenant, invoice in self.invoices.items()]
            database.executemany("INSERT INTO invoices VALUES (?, ?, ?)", rows)
            return {"rows": database.execute(sql).fetchall()}

    @agent.tool
    def credit_invoice(self, tenant_id: str, invoice: int) -> Result:
        self._wait()
        self.credited.append(invoice)
        return {"status": "ok"}
