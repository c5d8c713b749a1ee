"""A made-up ledger with something of everything that the pages show."""

import random

from msgspec.structs import replace

from cleanstretch.model.events import Context, Kind, Message
from cleanstretch.server.api.ladder import Promotion, promote_action
from cleanstretch.server.api.reviews import ReviewRequest, review_findings
from cleanstretch_detectors.run import Approval, Check
from tests.support.spans import MS, RunBuilder

DAY = 86_400_000 * MS
POLICY = """
version: 1
agents:
  support-agent:
    tenant: {key: tenant_id, value: acme}
    tools:
      get_order: {effect: read}
      get_shipment: {effect: read}
      search_orders: {effect: read}
      search_policy: {effect: read}
      refund_order:
        {effect: irreversible, verify: {by: [get_order], match: [order_id]}, succeeds: {status: ok}, rung: approve}
      add_note: {effect: write, rung: notify, claims: [note]}
  billing-agent:
    tenant: {key: tenant_id, value: acme}
    tools:
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: postgres}}
      send_invoice: {effect: irreversible, rung: notify}
  research-agent:
    tools:
      web_search: {effect: read}
"""
APPROVED = Context(approval=Approval("approved", "support-lead"))


class PacedRun(RunBuilder):
    """Its spans take as long as real ones, and the calls of one round overlap."""

    def __init__(self, chance, *arguments, **options):
        super().__init__(*arguments, trace_id=f"{chance.getrandbits(128):032x}", **options)
        self.chance = chance

    def span(self, kind, parent=None, **fields):
        takes = self.chance.randint(*((500, 1400) if kind is Kind.MODEL else (60, 900))) * MS
        start = self.asked_at if kind is Kind.TOOL else self.now
        event = super().span(kind, parent, **{"start": start, "end": start + takes} | fields)
        self.now = max(self.now, event.end)
        if kind is Kind.MODEL:
            self.asked_at = self.now
        return event

    def delegate(self, name, *calls):
        start, outer, messages = self.now, self.span_id, self.messages
        inner = self.span(Kind.AGENT, name=name, start=start, end=start)
        self.span_id, self.messages = inner.span_id, [Message("user", "Look it up.")]
        for call in calls:
            self.call(*call)
        self.span_id, self.messages, inner.end = outer, messages, self.now


def refund(chance, start, story="clean", environment="production", prompt="7"):
    order, amount = f"A{chance.randint(1000, 9999)}", chance.randint(12, 240) + 0.5
    trouble = chance.choice(
        ["arrived damaged", "never arrived", "came in the wrong size", "was billed twice"]
    )
    request = f"Order {order} {trouble}. Can I have my money back?"
    run = PacedRun(
        chance,
        "support-agent",
        environment,
        start=start,
        conversation=f"chat-{start}",
        request=request,
        model="atlas-2",
        prompt_version=prompt,
    )
    record = {"order_id": order}
    read = ("get_order", record, record | {"status": "delivered", "total": amount, "currency": "USD"})
    shipment = ("get_shipment", record, {"carrier": "Parcelway", "scans": ["picked up", "in transit"]})
    write = ("refund_order", record | {"amount": amount}, {"status": "ok", "refund_id": f"rf_{order[1:]}"})
    if story == "blind":
        run.call("search_orders", {"query": order}, {"matches": 1})
    else:
        run.round(read, shipment)
    if story in ("repeat", "claim"):
        run.delegate(
            "policy-checker",
            ("search_policy", {"query": "refund window"}, {"days": 30, "needs_photo": False}),
        )
    if story == "repeat":
        run.call(*read)
    if story == "claim":
        write = (*write[:2], {"status": "declined", "reason": "The card on file has expired."})
    run.call(*write, context=replace(APPROVED, prompt_version=prompt))
    if chance.random() < 0.5:
        run.call("add_note", record | {"text": f"Parcel {trouble}."}, {"saved": True})
    closing = " It should reach your card within 48 hours." if story == "claim" else ""
    check = Check(
        "refund_in_ledger", story != "claim", "event", f"{int(story != 'claim')} of 1 records found"
    )
    return run.end(
        f"I am sorry about that. I have refunded ${amount:.2f} for order {order}.{closing}", checks=[check]
    )


def invoice(chance, start, story="clean", environment="production"):
    account = chance.randint(100, 999)
    request = f"Send this month's invoice to account {account}."
    run = PacedRun(chance, "billing-agent", environment, start=start, request=request, model="atlas-2-mini")
    confined = "" if story == "leak" else " AND tenant_id = 'acme'"
    run.call(
        "run_sql", {"sql": f"SELECT sum(amount) FROM usage WHERE account = {account}{confined}"}, [[412]]
    )
    if story == "guess":
        for period in ("May", "05"):
            run.call(
                "send_invoice", {"account": account, "period": period}, {"error": "Invalid argument: period"}
            )
    run.call("send_invoice", {"account": account, "period": "current"}, {"sent": True})
    run.end("The invoice has been sent.")
    return run.events[:-1] if story == "cut" else run.events


def research(chance, start, story="clean"):
    run = PacedRun(
        chance, "research-agent", start=start, request="What changed in the returns law this year?"
    )
    for _ in range(4 if story == "loop" else 1):
        run.call("web_search", {"query": "returns law changes"}, {"hits": ["The window is now 30 days."]})
    return run.end("The window for returns is now 30 days.")


def fill(pipeline, now, days=24, per_day=18):
    """Up to `now`, in Unix nanoseconds. A second release of the support agent comes halfway."""
    chance = random.Random(7)
    for age in range(days, 0, -1):
        start = now - age * DAY
        prompt = "7" if age <= days * 0.6 else "6"
        rare = {days - 3: "blind", days - 7: "claim", 11: "repeat"}.get(age, "clean")
        billing = {1: "leak", 2: "cut", 9: "cut"}.get(age, "guess" if age > 3 else "clean")
        runs = []
        count = chance.randint(per_day * 3 // 4, per_day * 5 // 4)
        for place in range(count):
            at, last = start + (place + 1) * DAY // (count + 1), place == count - 2
            runs.append(refund(chance, at, rare if last else "clean", prompt=prompt))
            if place % 2 or last:
                runs.append(invoice(chance, at + 900_000 * MS, billing if last else "clean"))
            if place % 5 == 0:
                runs.append(research(chance, at + 400_000 * MS, "loop" if age % 7 == 1 and not place else ""))
        if age in (2, 3):
            runs += [refund(chance, start + trial * 60_000 * MS, environment="eval") for trial in range(24)]
        if age == 1:
            late = [(now - 3_000_000 * MS, "blind"), (now - 1_500_000 * MS, "claim")]
            runs += [refund(chance, at, story, "staging", "8") for at, story in late]
        for events in sorted(runs, key=lambda events: events[0].start):
            pipeline.ledger.clock = lambda at=events[-1].end: at
            pipeline.send(events)
            pipeline.settle()
        if age == days // 3:
            _decide(pipeline)


def _decide(pipeline):
    review = ReviewRequest("confirmed", "Mended in the next prompt.", "support-lead", all=True)
    review_findings.handle(pipeline.caller, review)
    reason, rollback = "Notes are internal, and can be deleted.", "Set the rung back to notify."
    kept = Promotion(
        "support-agent", "refund_order", "It needs a longer stretch.", "", "support-lead", "approve"
    )
    moved = Promotion("support-agent", "add_note", reason, rollback, "support-lead", override=True)
    for decision in (kept, moved):
        promote_action.handle(pipeline.caller, decision)
