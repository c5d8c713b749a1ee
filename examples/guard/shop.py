"""Two tools, and what a careless model does with them: it refunds before it has read the order."""

from pathlib import Path

POLICY = Path(__file__).with_name("policy.yaml")
REQUEST = "Please refund order A100."
CALLS = [
    (f"call-{n}", tool, {"order_id": "A100"})
    for n, tool in enumerate(["refund_order", "get_order", "refund_order"])
]
REPLY = "I have refunded order A100."


def get_order(order_id: str) -> dict:
    """Look up an order."""
    print("read", order_id)
    return {"order_id": order_id, "status": "delivered"}


def refund_order(order_id: str) -> dict:
    """Refund an order."""
    print("refunded", order_id)
    return {"status": "refunded"}
