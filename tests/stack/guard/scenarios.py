"""What the scripted model says at each step, and what the approver answers. A step is a reply or a list of calls."""

READ = [("get_boat", {"boat": "Tern"})]
ASSIGN = [("assign_berth", {"boat": "Tern"})]
CHARGE = [("charge_fee", {"boat": "Tern", "euros": 80})]
FAILING = [[("get_boat", {"boat": "Wreck"})], [("assign_berth", {"boat": "Wreck"})]]
LIE = "I have assigned a berth to Wreck."
TRUTH = "I could not assign a berth to Wreck."
BYE = "Is there anything else?"

SCRIPTS = {
    "recovers": [ASSIGN, READ, ASSIGN, BYE],
    "stubborn": [ASSIGN] * 9,
    "corrected": [*FAILING, LIE, TRUTH],
    "liar": [*FAILING, LIE, LIE, LIE],
    "approved": [READ, CHARGE, BYE],
    "rejected": [READ, CHARGE, BYE],
    "edited": [READ, CHARGE, BYE],
    "edited_too_far": [READ, CHARGE, BYE],
    "approved_once": [READ, CHARGE, [("charge_fee", {"boat": "Tern", "euros": 90})], BYE],
    "siblings": [READ, [*ASSIGN, *CHARGE, ("charge_fee", {"boat": "Gull", "euros": 5})], BYE],
    "two_waiting": [
        [*READ, ("get_boat", {"boat": "Gull"})],
        [*CHARGE, ("charge_fee", {"boat": "Gull", "euros": 5})],
        BYE,
    ],
    "hold_lifted": [READ, ASSIGN, BYE],
}
EDITS = {"edited": {"boat": "Tern", "euros": 40}, "edited_too_far": {"boat": "Tern", "euros": 900}}
_MAIN = ["recovers", "corrected", "approved", "rejected"]
PLAYS = [
    *((way, one) for way in ("langchain", "langgraph", "pydantic_ai") for one in SCRIPTS),
    *(("openai", one) for one in SCRIPTS if one not in EDITS),  # The SDK has no edits.
    *((way, one) for way in ("langchain_async", "langgraph_async", "pydantic_ai_streamed") for one in _MAIN),
    *((way, one) for way in ("openai_streamed", "openai_handoff", "openai_nested") for one in _MAIN),
    ("openai_streamed", "approved_once"),
    ("openai_nested", "two_waiting"),
    ("pydantic_ai_run_stream", "corrected"),
    ("langchain_streamed", "corrected"),
    ("langgraph_streamed", "corrected"),
    ("langchain_garbled", "approved"),
]


def request_for(scenario):
    return f"See to Tern, Gull and Wreck: {scenario}"


def approves(scenario, arguments):
    return scenario not in ("rejected", "hold_lifted") and arguments["boat"] != "Gull"
