"""Grades a run together with the earlier turns of its conversation that are relevant to it."""

from collections.abc import Iterator

from msgspec.structs import replace

from cleanstretch.grading.assembly.pauses import PAUSE_TURNS, may_resume
from cleanstretch.grading.runs.identity import conversation_key
from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.grading.runs.terms import near_terms, wide_terms
from cleanstretch.grading.runs.turns import TurnQuery, TurnSource, UnsavedTurns, recall_from
from cleanstretch.model import limits
from cleanstretch.model.events import Call
from cleanstretch_detectors.rubric import for_environment

_NEAR_TURNS, _NEAR_DEPTH = 1, 1
_WIDE_TURNS, _WIDE_DEPTH = 6, 2


def play_in_conversation(
    run: RunGrading, source: TurnSource, here: UnsavedTurns
) -> dict[TurnQuery, tuple[int, ...]]:
    """`here` has the trace's own earlier runs. Returns each query for earlier turns, with its answer's `mark`."""
    marks: dict[TurnQuery, tuple[int, ...]] = {}
    for query in _queries(run):
        if marks:
            run.unplay()
        earlier = source.recall(query)
        marks[query], turns, partial = earlier.mark, earlier.turns, earlier.partial
        if shelves := here.shelves(query.conversation_key):
            own = recall_from(replace(query, trace_id="", before=query.before + 1), shelves)
            turns, partial = sorted(turns + own.turns, key=lambda turn: turn.start_ns), partial or own.partial
        run.play(turns)
        if not (partial and query.terms):
            break
        run.extensible = False  # Its next call may bear on other turns.
        if run.tree.top is None or query.depth == _WIDE_DEPTH:
            break
        has_gaps = len(turns) > query.latest
        if not any(found.rests_on_absence or has_gaps for found in run.finish().findings):
            break
    if not marks:
        run.play()
    return marks


def _queries(run: RunGrading) -> Iterator[TurnQuery]:
    """Queries for earlier turns: a narrow one, then a wider one if the run has a finding that another turn could
    clear.
    """
    identity, opening, entry = run.identity, run.opening, run.identity.entry
    conversation = identity.context.conversation
    if not (conversation or run.resumed_at):
        return
    key = conversation_key(
        identity.agent, identity.environment, identity.tenant or "", conversation, run.resumed_at
    )
    query = TurnQuery(key, run.start, run.trace.trace_id, PAUSE_TURNS)
    if opening.shows_earlier_calls or not conversation:
        if may_resume(opening, run.work) or _lacks_approval(run):
            yield query
        return
    outputs = [span.exchange.output or () for span in run.work.spans if span.exchange]
    said = [message for output in outputs for message in output if message.role == "assistant"]
    calls = [tool.call for tool in run.work.tools]
    spanned = {call.id for call in calls}
    calls += [call for message in said for call in message.calls if not (call.id and call.id in spanned)]
    # A user's own rule may look at any earlier call.
    own_rules = bool(entry.detectors) or any(rule.looks_back for rule in entry.rules)
    if run.tree.top and not own_rules:
        latest = PAUSE_TURNS if may_resume(opening, run.work) else _NEAR_TURNS
        writes: list[Call] = []
        reads: list[Call] = []
        for call in calls:
            tool = entry.find_tool(call.name)[1]
            only_reads = tool.effect == "read" and not tool.splits if tool else False
            (reads if only_reads else writes).append(call)
        yield replace(query, latest=latest, terms=frozenset(near_terms(writes, reads)), depth=_NEAR_DEPTH)
    wider = frozenset(wide_terms(calls, (message.text for message in said)))
    yield replace(
        query, latest=limits.SHOWN_TURNS if own_rules else _WIDE_TURNS, terms=wider, depth=_WIDE_DEPTH
    )


def _lacks_approval(run: RunGrading) -> bool:
    """Whether a call may need a decision that was recorded on the turn before."""
    for one in run.work.tools:
        tool = run.identity.entry.find_tool(one.call.name)[1]
        if tool and (tool.rung or tool.splits) and not one.grant:
            rungs = (tool.rung, *(split.rung for split in tool.splits))
            if any(for_environment(rung, run.identity.environment) == "approve" for rung in rungs):
                return True
    return False
