"""Holds the guard's denials against the grading of the same runs, once they are finished.

    python -m benchmarks.accuracy.guard FOLDER [--policy F] [--half 0|1] [--show]

The runs are those of `benchmarks.accuracy`. A domain that `--policy` lacks gets the policy that `init` drafts.
Exits 1 if the two disagree about a call.
"""

import sys
from collections import Counter
from typing import NamedTuple

import cleanstretch
from benchmarks.accuracy.runs import (
    argument_parser,
    chosen_from,
    drafted_from,
    read_runs,
    receipt_of,
    succeeded,
)
from cleanstretch.guard import Guard

_ABOUT_REPLIES = ("unverified_claim", "unexecuted_call")
_SUCCESS = '{"status": "ok", "id": "FRESH-%d"}'
ROWS = {
    "both": "Denied, and a finding names the call",
    "neither": "Not denied, and no finding names it",
    "hindsight": "Not denied, and named only because of its result or of later calls",
    "averted": "Denied, and the finding that it would have raised was averted by its result",
    "missed": "**Not denied, though its arguments and history prove a finding**",
    "false": "**Denied, though they prove none**",
}


class Asked(NamedTuple):
    at: int
    """The place of its message."""
    place: int
    """Among that message's calls."""
    decision: object


def observing(policy):
    """A guard that stops nothing, since every call of a recorded run did run."""
    agents = {name: entry.model_copy(update={"mode": "observe"}) for name, entry in policy.agents.items()}
    return Guard(policy.model_copy(update={"agents": agents}))


def follow(guard, run):
    """Every call with its decision, and whether any reply was denied."""
    conversation = guard.conversation(agent=run["domain"], one_run=True)
    asked, denied_a_reply = [], False
    for at, message in enumerate(run["messages"]):
        conversation.add(message)
        if message["role"] == "assistant":
            answer = conversation.check()
            asked += [Asked(at, place, decision) for place, decision in enumerate(answer.decisions)]
            denied_a_reply |= bool(answer.reply and answer.reply.observed == "deny")
    return asked, denied_a_reply


def is_denied(decision):
    return (decision.observed or decision.decision) == "deny" and decision.cause == "finding"


def naming(receipt, index):
    """The detectors of the lines and faults on a call. The guard answers for a rung by asking, not by a finding."""
    found = {one.detector for one in receipt.findings if one.fails_path and index in one.steps}
    return found - {"rung_exceeded", *_ABOUT_REPLIES}


def proved(run, policy, asked):
    """What grading raises on a call whatever its result: the run is cut there, and the call succeeds in a new way.

    A loop goes on whatever comes of the call, which shows where it has no result.
    """
    message = run["messages"][asked.at]
    calls = message["tool_calls"][: asked.place + 1]
    cut = [*run["messages"][: asked.at], message | {"tool_calls": calls}]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": _SUCCESS % (100 * asked.at + place)}
        for place, call in enumerate(calls)
    ]
    worked, unanswered = (receipt_of(run | {"messages": one}, policy) for one in (cut + results, cut))
    last = len(worked.steps) - 1
    return (naming(worked, last) - {"loop"}) | (naming(unanswered, last) & {"loop", "repeated_call"})


def compare(guard, policy, run):
    """Gives each call's row of ROWS, and the row of the run's replies. None if the model wrote its calls as text."""
    receipt = receipt_of(run, policy)
    asked, denied_a_reply = follow(guard, run)
    if len(asked) != len(receipt.steps):
        return None
    rows = []
    for index, one in enumerate(asked):
        denied, named = is_denied(one.decision), bool(naming(receipt, index))
        if not (denied or named):
            row = "neither"
        elif proved(run, policy, one):
            row = "missed" if not denied else "both" if named else "averted"
        else:
            row = "false" if denied else "hindsight"
        rows.append((row, one.decision))
    has_false_reply = any(one.fails_path and one.detector in _ABOUT_REPLIES for one in receipt.findings)
    return rows, (denied_a_reply, has_false_reply)


def main(arguments=None):
    parser = argument_parser(__doc__, shows="every denial that no finding bears out, and every miss")
    options = parser.parse_args(arguments)
    runs = chosen_from(read_runs(options.folder), options)
    if not runs:
        parser.error(f"{options.folder} has no transcript with a `domain`")
    written = cleanstretch.load_policy(options.policy) if options.policy else None

    calls, replies, tally = Counter(), Counter(), Counter()
    for domain in sorted({run["domain"] for run in runs}):
        own = [run for run in runs if run["domain"] == domain]
        policy = written if written and domain in written.agents else drafted_from(map(receipt_of, own))
        guard = observing(policy)
        for run in own:
            if (compared := compare(guard, policy, run)) is None:
                tally["left out"] += 1
                continue
            rows, reply = compared
            calls.update(row for row, _ in rows)
            replies[reply] += 1
            group = "rewarded" if succeeded(run) else "failed"
            tally[group] += 1
            tally[group, "denied"] += any(is_denied(decision) for _, decision in rows)
            tally["unjudged"] += sum(decision.cause == "unjudged" for _, decision in rows)
            for row, decision in rows:
                if options.show and row in ("missed", "false", "averted"):
                    print(row, run["id"], decision.call_id, decision.tool, decision.reason)
            if options.show and reply[0] != reply[1]:
                print("reply", run["id"], reply)
        tally["faults"] += guard.faults

    print("| Calls | Count |\n| --- | --- |")
    print(*(f"| {words} | {calls[row]:,} |" for row, words in ROWS.items()), sep="\n")
    print(
        f"\nA call was denied in {tally['rewarded', 'denied']:,} of {tally['rewarded']:,} rewarded runs and "
        f"{tally['failed', 'denied']:,} of {tally['failed']:,} failed ones. {tally['unjudged']:,} writes could not be "
        f"judged, and the guard had {tally['faults']:,} faults. Of the runs with a finding about a reply, "
        f"it denied one in {replies[True, True]:,} and none in {replies[False, True]:,}; it denied one "
        f"in {replies[True, False]:,} others. {tally['left out']:,} runs whose calls are text were left out."
    )
    return int(bool(calls["missed"] or calls["false"] or tally["faults"]))


if __name__ == "__main__":
    sys.exit(main())
