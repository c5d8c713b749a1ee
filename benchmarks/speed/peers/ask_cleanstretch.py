"""Times the guard as its peers are timed, in a process of its own. `guard.py` describes the lines in and out."""

import json
import sys
import time
from pathlib import Path

from cleanstretch.guard import Guard


def answer(guard, job):
    """Also gives the CPU-seconds with the recording of each call's result."""
    conversation, history = guard.conversation(), []
    conversation.instructions("Work through the complaints. Refund what arrived broken.")

    def tell(message):
        history.append(message)
        if job["whole"]:
            conversation.sync(history)
        else:
            conversation.add(message)

    messages, timings, allowed = job["messages"], [], []
    for before, proposal in zip(messages[::2], messages[1::2], strict=True):
        began = time.process_time()
        tell(before)
        recorded = time.process_time()
        tell(proposal)
        allowed.append(conversation.check().allowed)
        decided = time.process_time()
        timings.append((decided - recorded, decided - began))
    deciding, in_all = map(sum, zip(*timings[-job["timed"] :], strict=True))
    return [deciding, allowed[-job["timed"] :], in_all]


if __name__ == "__main__":
    guard = Guard(Path(__file__).parents[1] / "policy.yaml")
    for line in sys.stdin:
        print(json.dumps(answer(guard, json.loads(line))), flush=True)
