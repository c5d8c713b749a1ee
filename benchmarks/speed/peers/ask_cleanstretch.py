"""Times the guard as its peers are timed, in a process of its own. `guard.py` describes the lines in and out."""

import json
import sys
import time
from pathlib import Path

from cleanstretch.guard import Guard


def decide(conversation, history, news, *, whole):
    """All that one more call costs: reading the last result and the new call, and the decision."""
    history += news
    if whole:
        conversation.sync(history)
    else:
        conversation.add(*news)
    return conversation.check().allowed


def answer(guard, job):
    request, first, *rest = job["messages"]
    turns = [[request, first], *(rest[at : at + 2] for at in range(0, len(rest), 2))]
    conversation, history = guard.conversation(), []
    conversation.instructions("Work through the complaints. Refund what arrived broken.")
    for news in turns[: -job["timed"]]:
        decide(conversation, history, news, whole=job["whole"])
    began = time.process_time()
    allowed = [decide(conversation, history, news, whole=job["whole"]) for news in turns[-job["timed"] :]]
    return [time.process_time() - began, allowed]


if __name__ == "__main__":
    guard = Guard(Path(__file__).parents[1] / "policy.yaml")
    for line in sys.stdin:
        print(json.dumps(answer(guard, json.loads(line))), flush=True)
