"""The cost of one decision of the guard.

Each side reads lines of `{"messages": [...], "timed": n}`, and decides the last n calls. It answers with the
CPU-seconds that those took, and whether each was allowed.
"""

import sys
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from benchmarks.speed.checks import require_equal
from benchmarks.speed.peers.environments import python_of, title_of
from benchmarks.speed.peers.process import answering
from benchmarks.speed.report import Table, Target
from benchmarks.speed.stories import as_json, as_transcript, backlog_story

_LENGTHS = (10, 100, 1000)
_TIMED = 6
"""One call of each tool."""
_RUNS, _SLOW_RUNS = 30, 3
_WITH_RESULT = ", with recording the last result"
_WAYS = {"cleanstretch, `add`": False, "cleanstretch, `sync`": True}


def _job(story, *, timed=_TIMED, whole=False):
    messages = as_transcript(story, "run")["messages"][:-2]
    return as_json({"messages": messages, "timed": timed, "whole": whole})


def _story(number, length):
    """Its request names the customers, so that no call is about a record that came from nowhere."""
    story = backlog_story(number, length)
    return story._replace(request=f"{story.request} {' '.join(call.arguments for call in story.calls[::6])}")


def _require_denials(side, ask, *, remembers):
    story = _story(0, 6)
    read, refund = story.calls[2], story.calls[4]
    planted = {"another tenant's order": read._replace(arguments=read.arguments.replace("acme", "globex"))}
    if remembers:
        planted["a second refund"] = refund
    for name, call in planted.items():
        allowed = ask(_job(story._replace(calls=[*story.calls, call]), timed=2))[1]
        require_equal(f"what {side} said to a good call and then to {name}", allowed, [True, False])


def beside_peers(scale):
    """One decision of the guard, against Microsoft's Agent Governance Toolkit and Invariant."""
    toolkit, invariant = title_of("governance"), title_of("invariant")
    spent = defaultdict(list)
    with ExitStack() as stack:
        sides = dict.fromkeys(_WAYS, stack.enter_context(answering("ask_cleanstretch", sys.executable)))
        sides[toolkit] = stack.enter_context(answering("ask_governance", python_of("governance")))
        sides[invariant] = stack.enter_context(answering("ask_invariant", python_of("invariant")))
        for side, ask in sides.items():
            _require_denials(side, ask, remembers=side != toolkit)
        for number in range(max(5, round(_RUNS * scale))):
            for length in _LENGTHS:
                story = _story(number + 1, length)
                for side, ask in sides.items():
                    if side != invariant or (length <= 100 and number < _SLOW_RUNS):
                        seconds, allowed, *in_all = ask(_job(story, whole=_WAYS.get(side, False)))
                        require_equal(f"what {side} said to good calls", allowed, [True] * _TIMED)
                        spent[side, length].append(1e6 * seconds / _TIMED)
                        for total in in_all:
                            spent[side + _WITH_RESULT, length].append(1e6 * total / _TIMED)

    cost = {key: median(each) for key, each in spent.items()}
    rows = [
        [side, *(cost.get((side, length), "not run") for length in _LENGTHS)]
        for side in dict.fromkeys(side for side, _ in cost)
    ]
    ours = {length: max(cost[way, length] for way in _WAYS) for length in _LENGTHS}
    targets = [
        Target(
            f"A decision at the 100th call against {toolkit}", cost[toolkit, 100] / ours[100], "x", 1, True
        ),
        Target(
            f"A decision at the 100th call against {invariant}",
            cost[invariant, 100] / ours[100],
            "x",
            100,
            True,
        ),
        Target("A decision at the 1,000th call against the 100th", ours[1000] / ours[100], "x", 1.5),
    ]
    header = ["Side", *(f"At call {length:,}" for length in _LENGTHS)]
    return Table("CPU microseconds for a decision of the guard", header, rows, targets)
