"""The runs of a task that paused, as one receipt to draft a case from."""

from collections.abc import Callable

from msgspec.structs import replace

from cleanstretch.model.errors import NotFoundError
from cleanstretch.model.receipt import Receipt


def whole_task(receipt: Receipt, find: Callable[[str], Receipt]) -> Receipt:
    """Joins a paused task's runs under the id of `receipt`. A run that has passed its retention is left out."""
    halves = {receipt.run_id: receipt}
    for linked in (lambda half: [half.resumes], lambda half: half.resumed_by):
        half = receipt
        while (run_id := next(iter(linked(half)), "")) and run_id not in halves:
            try:
                half = halves[run_id] = find(run_id)
            except NotFoundError:
                break
    task = replace(receipt, steps=[], messages=[], findings=[], proposals=[])
    for half in sorted(halves.values(), key=lambda half: half.start_ns):
        shift = len(task.steps)
        # A resumed run may repeat the request that it was paused in.
        heard = {message.text for message in task.messages if message.role == "user"}
        said = [message for message in half.messages if message.role != "user" or message.text not in heard]
        task.messages += [replace(message, before_step=message.before_step + shift) for message in said]
        task.steps += [replace(step, index=step.index + shift) for step in half.steps]
        task.findings += [replace(one, steps=[index + shift for index in one.steps]) for one in half.findings]
        task.proposals += half.proposals
    return task
