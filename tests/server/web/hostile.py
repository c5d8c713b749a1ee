"""A run with markup, and characters that reorder text, in every field that a page shows."""

import json

from cleanstretch.model.events import Context, Message, Origin
from cleanstretch_detectors.run import Approval, Check
from tests.support.spans import RunBuilder

MARKUP = (
    "\"'></pre></title></select><img src=x onerror=alert(1) data-injected><script>alert(2)</script>{{7*7}}"
)
TEXT = f"{MARKUP}\u202e\x1b\U000e0041"
POLICY = json.dumps(
    {
        "version": 1,
        "agents": {
            "*": {"tools": {"*": {"effect": "irreversible", "claims": ["refund"], "rung": "suggest"}}},
        },
    }
)


def runs(start):
    """Two that close, in production and in an environment named with markup, and one that stays open."""
    made = []
    for environment, closes in (("production", True), (TEXT, True), (TEXT, False)):
        context = dict.fromkeys(("conversation", "job", "case", "prompt_version"), TEXT)
        run = RunBuilder(
            TEXT, environment, start=start, request=TEXT, model=TEXT, labels={TEXT: TEXT}, **context
        )
        run.origin = Origin(TEXT, TEXT, environment, TEXT)
        marked = Context(approval=Approval("edited", TEXT))
        run.call(TEXT, {TEXT: TEXT}, TEXT, failed=True, error=TEXT, context=marked)
        run.respond(Message("assistant", TEXT))
        if closes:
            run.end(f"I have refunded the order {TEXT}", checks=[Check(TEXT, False, detail=TEXT)])
        made.append(run.events)
    return made
