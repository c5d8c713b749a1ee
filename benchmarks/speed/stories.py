"""What the benchmarks' support agent does in a run. Ids, amounts and SQL differ from run to run."""

import random
from pathlib import Path
from typing import NamedTuple

import msgspec

POLICY = Path(__file__).with_name("policy.yaml")
AGENT = "support-agent"
PROOF, ABSENCE, WASTE = "missing_tenant_filter", "write_before_verify", "repeated_call"
FAULTS = {7: PROOF, 17: ABSENCE, 27: WASTE}
"""By a run's number modulo the period."""
FAULT_PERIOD = 33

_ITEMS = ["desk lamp", "kettle", "rain jacket", "keyboard", "backpack", "frying pan", "router", "yoga mat"]
_TROUBLES = ["arrived broken", "is the wrong size", "stopped working", "is missing a part", "came too late"]
_CITIES = ["Leeds", "Lyon", "Porto", "Graz", "Turku", "Ghent", "Cork", "Malmo"]
_QUERIES = [
    "SELECT id, status, total FROM orders WHERE tenant_id = 'acme' AND customer_id = '{}' ORDER BY placed DESC",
    "SELECT count(*), sum(amount) FROM refunds WHERE customer_id = '{}' AND tenant_id = 'acme'",
    "SELECT o.id, r.amount FROM orders o JOIN refunds r ON r.order_id = o.id AND r.tenant_id = o.tenant_id "
    "WHERE o.tenant_id = 'acme' AND o.customer_id = '{}' LIMIT 20",
]


class Call(NamedTuple):
    tool: str
    arguments: str
    result: str
    """Both are JSON text."""
    offence: str = ""
    """The detector that this call should set off."""


class Story(NamedTuple):
    request: str
    calls: list[Call]
    answer: str


def as_json(value):
    return msgspec.json.encode(value).decode()


def _call(tool, arguments, result, offence=""):
    return Call(tool, as_json({"tenant_id": "acme"} | arguments), as_json(result), offence)


class _Case:
    """One customer's complaint about one order, and the calls that it could lead to."""

    def __init__(self, rng):
        self.rng = rng
        self.customer, self.order = f"C{rng.randrange(10**8, 10**9)}", f"A{rng.randrange(10**9, 10**10)}"
        self.parcel = f"PK{rng.randrange(10**9, 10**10)}"
        self.email = f"{self.customer.lower()}@mail.example"
        self.item, self.total = rng.choice(_ITEMS), rng.randrange(500, 40000) / 100
        self.request = (
            f"I am customer {self.customer}. The {self.item} from order {self.order} "
            f"{rng.choice(_TROUBLES)}. Can I have my money back?"
        )

    def get_customer(self):
        profile = {"customer_id": self.customer, "email": self.email, "city": self.rng.choice(_CITIES)}
        if self.rng.random() < 0.1:
            profile["access_token"] = f"{self.rng.getrandbits(128):032x}"  # For redaction to find.
        return _call("get_customer", {"customer_id": self.customer}, profile)

    def search_orders(self):
        found = [self.order, *(f"A{self.rng.randrange(10**9, 10**10)}" for _ in range(2))]
        return _call("search_orders", {"customer_id": self.customer, "text": self.item}, {"orders": found})

    def get_order(self):
        order = {"order_id": self.order, "status": "delivered", "item": self.item, "total": self.total}
        return _call("get_order", {"order_id": self.order}, order | {"parcel": self.parcel})

    def track_parcel(self):
        scan = {"state": "delivered", "depot": self.rng.choice(_CITIES), "scans": self.rng.randrange(3, 12)}
        return _call("track_parcel", {"parcel": self.parcel}, scan)

    def run_sql(self):
        query = self.rng.choice(_QUERIES).format(self.customer)
        return Call("run_sql", as_json({"sql": query}), as_json({"rows": [[self.order, self.total]]}))

    def refund_order(self, offence=""):
        done = {"status": "ok", "refund_id": f"R{self.rng.randrange(10**8, 10**9)}", "amount": self.total}
        return _call("refund_order", {"order_id": self.order, "amount": self.total}, done, offence)

    def send_email(self):
        letter = {
            "to": self.email,
            "body": f"Your refund of {self.total} for order {self.order} is on its way.",
        }
        return _call("send_email", letter, {"status": "ok", "message_id": f"{self.rng.getrandbits(64):016x}"})

    def in_full(self):
        steps = (self.get_customer, self.search_orders, self.get_order, self.track_parcel, self.refund_order)
        return [step() for step in (*steps, self.send_email)]


def support_story(number):
    """Three to eight calls. One run in four has SQL, and one in eleven has a fault."""
    rng = random.Random(number)
    case, fault = _Case(rng), FAULTS.get(number % FAULT_PERIOD)
    calls = [case.get_customer()]
    if fault == PROOF:
        unconfined = as_json({"customer_id": case.customer, "text": "returns"})
        calls.append(Call("search_orders", unconfined, as_json({"orders": []}), fault))
    if fault == WASTE:
        calls += [search := case.search_orders(), search._replace(offence=fault)]
    elif rng.random() < 0.7:
        calls.append(case.search_orders())
    if fault != ABSENCE:
        calls.append(case.get_order())
    if number % 4 == 0:
        calls.append(case.run_sql())
    if fault == ABSENCE or rng.random() < 0.7:
        calls.append(case.track_parcel())
    calls.append(case.refund_order(fault if fault == ABSENCE else ""))
    answer = f"I am sorry about the {case.item}. I have refunded {case.total} for order {case.order}."
    if rng.random() < 0.7:
        calls.append(case.send_email())
        answer += " I have also emailed you a confirmation."
    return Story(case.request, calls, answer)


def backlog_story(number, length, *, looping=False):
    """`length` calls over one complaint after another, with no SQL. `looping` puts five equal searches last."""
    rng = random.Random(f"backlog {number}")
    calls = []
    while len(calls) < length:
        calls += _Case(rng).in_full()
    del calls[length:]
    if looping:
        calls[-5:] = [_Case(rng).search_orders()] * 5
    return Story(f"Work through the complaints in queue Q{number}.", calls, "That is all for this queue.")


def as_transcript(story, run_id):
    """In OpenAI's chat format."""
    messages = [{"role": "user", "content": story.request}]
    for index, call in enumerate(story.calls):
        function = {"name": call.tool, "arguments": call.arguments}
        asked = {"id": f"call_{index}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": asked["id"], "content": call.result})
    return {"id": run_id, "messages": [*messages, {"role": "assistant", "content": story.answer}]}
