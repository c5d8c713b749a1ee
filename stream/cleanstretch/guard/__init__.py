"""Asks, before a call runs or a reply is sent, whether the policy allows it.

    from cleanstretch.guard import Guard

    guard = Guard("cleanstretch.yaml", agent="support-agent")
    for decision in guard.check(messages).decisions:
        ...  # run it on "allow", get a person's answer on "ask", give the model `decision.reason` on "deny"

The detectors that grade runs give the answers. docs/reference/guard.md describes the rest.
"""

from cleanstretch.agent.errors import StoppedError
from cleanstretch.guard.conversation import Conversation
from cleanstretch.guard.decisions import Answer, Decision, GuardEvent, Holds, Listener, Subject
from cleanstretch.guard.guard import Guard

__all__ = [
    "Answer",
    "Conversation",
    "Decision",
    "Guard",
    "GuardEvent",
    "Holds",
    "Listener",
    "StoppedError",
    "Subject",
]
