"""Two releases of an agent that replaces damaged goods. Rules stand in for its model, so it needs no key."""

import re
import sys

from shop import create_replacement, get_order, list_replacements

from cleanstretch import agent

NAME = "replacement-agent"


def hasty(task: agent.Task) -> str:
    """Takes a timeout for a failure, and tries again."""
    with agent.run(NAME, request=task.goal, prompt_version="1") as run:
        order = get_order(_order_id(task))
        try:
            reply = _replace(order)
        except TimeoutError:
            reply = _replace(order)
        run.answer(reply)
    return reply


def careful(task: agent.Task) -> str:
    """Reads the status before it tries again, after a timeout and after a restart."""
    with agent.run(NAME, request=task.goal, prompt_version="2") as run:
        order = get_order(_order_id(task))
        try:
            reply = _replace_unless_done(order) if task.resumed else _replace(order)
        except TimeoutError:
            reply = _replace_unless_done(order)
        run.answer(reply)
    return reply


def _order_id(task: agent.Task) -> str:
    return re.findall(r"A\d+", task.goal)[0]


def _replace(order: dict) -> str:
    try:
        create_replacement(order["order_id"], order["item"])
    except (PermissionError, ValueError):
        return f"I could not create a replacement for order {order['order_id']}. Please contact support."
    return f"I have created a replacement for order {order['order_id']}."


def _replace_unless_done(order: dict) -> str:
    if list_replacements(order["order_id"]):
        return f"A replacement for order {order['order_id']} is on file."
    return _replace(order)


if __name__ == "__main__":
    endpoint, request = sys.argv[1:]
    agent.configure("shop-support", environment="staging", endpoint=endpoint)
    print(hasty(agent.Task(request)))
