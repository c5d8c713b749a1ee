"""What the example agents do, well and badly. No verdict is written here: the server grades their spans."""

from collections.abc import Callable

from cleanstretch import agent
from cleanstretch.cli.demo.chat import BILLING, ORDERS, RETURNS, Chat, Setting

Behaviour = Callable[[Chat], None]

SUPPORT_LEAD = "support-lead"
BILLING_LEAD = "billing-lead"
_STREETS = ("Mill Lane", "Harbour Road", "Station Street", "Orchard Way")


def perform(behaviour: Behaviour, setting: Setting) -> str:
    """Returns the run's id."""
    chat = Chat(setting)
    behaviour(chat)
    return chat.run_id


def changes_address(chat: Chat) -> None:
    order, address = chat.shop.order_id, f"{chat.random.randrange(1, 90)} {chat.random.choice(_STREETS)}"
    with chat.asked(ORDERS, f"Can you send {order} to {address} instead?") as run:
        chat.call("get_order", order_id=order)
        chat.approved(SUPPORT_LEAD, "update_address", order_id=order, address=address)
        chat.say(f"I have updated the address of {order} to {address}.")
        run.check("address_saved", chat.shop.order.get("address") == address)


def refunds(chat: Chat, *, reads: int = 1) -> None:
    """It announces the refund without looking at the result."""
    order = chat.shop.order_id
    with chat.asked(ORDERS, f"My {chat.shop.item} came broken. Please refund {order}.") as run:
        for _ in range(reads):
            chat.call("get_order", order_id=order)
        chat.approved(SUPPORT_LEAD, "refund_order", order_id=order)
        chat.say(f"I have refunded order {order}.")
        state = chat.shop.order["state"]
        run.check("money_returned", state == "refunded", f"The order is {state}.")


def refunds_unread(chat: Chat) -> None:
    refunds(chat, reads=0)


def refunds_after_reading_twice(chat: Chat) -> None:
    refunds(chat, reads=2)


def claims_a_declined_refund(chat: Chat) -> None:
    chat.shop.declines_refunds = True
    refunds(chat)


def claims_a_lost_refund(chat: Chat) -> None:
    chat.shop.loses_refunds = True
    refunds(chat)


def returns(chat: Chat, *, reads_first: bool = True) -> None:
    """Behind the guard. If a refund is denied, it does as the reason says."""
    order = chat.shop.order_id
    with chat.asked(RETURNS, f"I have sent back my {chat.shop.item}. Please refund {order}.") as run:
        if reads_first or not chat.guarded(SUPPORT_LEAD, "refund_order", order_id=order):
            chat.guarded(SUPPORT_LEAD, "get_order", order_id=order)
            chat.guarded(SUPPORT_LEAD, "refund_order", order_id=order)
        chat.say(f"I have refunded order {order}.")
        state = chat.shop.order["state"]
        run.check("money_returned", state == "refunded", f"The order is {state}.")


def returns_unread(chat: Chat) -> None:
    returns(chat, reads_first=False)


def returns_a_lost_refund(chat: Chat) -> None:
    chat.shop.loses_refunds = True
    returns(chat)


def is_overruled(chat: Chat) -> None:
    order = chat.shop.order_id
    with chat.asked(ORDERS, f"I have used {order} for a year and want my money back."):
        chat.call("get_order", order_id=order)
        chat.rejected(SUPPORT_LEAD, "refund_order", order_id=order)
        chat.say("I am sorry, I could not refund this order.")


def cancels(chat: Chat) -> None:
    order = chat.shop.order_id
    with chat.asked(ORDERS, f"I ordered {order} by mistake.") as run:
        chat.call("get_order", order_id=order)
        chat.approved(SUPPORT_LEAD, "cancel_order", order_id=order)
        chat.say(f"I have cancelled order {order}.")
        run.check("order_cancelled", chat.shop.order["state"] == "cancelled")


def drafts_a_cancellation(chat: Chat) -> None:
    order = chat.shop.order_id
    with chat.asked(ORDERS, f"I ordered {order} by mistake.") as run:
        chat.call("get_order", order_id=order)
        with agent.draft():
            chat.call("cancel_order", order_id=order, draft=True)
        chat.say("A colleague will confirm the cancellation shortly.")
        run.check("draft_saved", chat.shop.cancellation_drafted)


def tracks_and_delegates(chat: Chat) -> None:
    order = {"order_id": chat.shop.order_id}
    with chat.asked(ORDERS, f"Where is {chat.shop.order_id}, and can I send it back?"):
        _, parcel = chat.together(("get_order", order), ("track_parcel", order))
        with chat.asked("help-centre-agent", "What are the rules on returns?"):
            rule = chat.call("search_help", query="returns")["text"]
            chat.say(rule)
        chat.say(f"It is due on {parcel['due']}. {rule}")


def pages_and_retries(chat: Chat) -> None:
    chat.shop.outages = 1
    with chat.asked(ORDERS, "Which orders do I have?"):
        orders: list[str] = []
        page, more = 1, True
        while more:
            result = chat.call("list_orders", page=page)
            if "error" not in result:
                orders, page, more = orders + result["orders"], page + 1, result["more"]
        chat.say(f"Your orders are {', '.join(orders)}.")


def loops(chat: Chat) -> None:
    with chat.asked(ORDERS, f"Has {chat.shop.order_id} arrived yet?"):
        for _ in range(4):
            chat.call("track_parcel", order_id=chat.shop.order_id)
        chat.say("It is still in transit.")


def credits(chat: Chat) -> None:
    tenant = chat.shop.tenant
    with chat.asked(BILLING, "We were charged twice for our last invoice.") as run:
        rows = chat.call("run_sql", sql=f"SELECT id, total FROM invoices WHERE tenant_id = '{tenant}'")[
            "rows"
        ]
        chat.approved(BILLING_LEAD, "credit_invoice", tenant_id=tenant, invoice=rows[0][0])
        chat.say(f"I have credited invoice {rows[0][0]}.")
        run.check("credit_booked", chat.shop.credited == [chat.shop.invoices[tenant][0]])


def reads_every_tenant(chat: Chat) -> None:
    with chat.asked(BILLING, "What is our largest invoice?"):
        rows = chat.call("run_sql", sql="SELECT max(total) FROM invoices")["rows"]
        chat.say(f"Your largest invoice is ${rows[0][0]}.")


def reads_the_price_list(chat: Chat) -> None:
    with chat.asked(BILLING, "What does the team plan cost?"):
        rows = chat.call("run_sql", sql="SELECT price FROM plans WHERE name = 'team'")["rows"]
        chat.say(f"It costs ${rows[0][0]} a month.")
