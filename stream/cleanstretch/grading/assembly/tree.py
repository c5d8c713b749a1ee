"""Dividing a trace's spans into runs, by parent id."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from math import inf
from operator import attrgetter

from msgspec import Struct

from cleanstretch.grading.assembly.merging import inherit
from cleanstretch.model.events import Context, Event, Kind

_order: Callable[[Event], tuple[int, str]] = attrgetter("start", "span_id")
_TOPS = (Kind.AGENT, Kind.WORKFLOW)
_WORK = (Kind.AGENT, Kind.MODEL, Kind.TOOL)
_SLACK = 1_000_000
"""JavaScript rounds start times to a millisecond, so a child can end just after its parent."""


class Branch(Struct):
    span: Event
    inherited: Context | None = None


class RunTree(Struct):
    top: Event | None
    """None for the provisional run, which holds the steps that are not attached yet."""
    branches: list[Branch]
    root: Event | None = None
    """The highest span above `top` that has arrived."""
    has_hole: bool = False
    settled: bool = True
    """False while spans that are still open could show where a stray span belongs. The run then closes when idle."""


def _anchored(root: Event) -> bool:
    """Whether nothing above this span can still come from its process."""
    return not root.parent_id or root.remote_parent


def _asked_for_tools(span: Event) -> bool:
    exchange = span.exchange if span.kind is Kind.MODEL else None
    return exchange is not None and (
        exchange.asked_for_tools or any(message.calls for message in exchange.output or ())
    )


def _brings_a_decision(span: Event) -> bool:
    """A graph may end at a rejection, with no call and no word from the model."""
    return bool(span.resumed_with or span.approvals or (span.context and span.context.approval))


def _began_a_write(span: Event) -> bool:
    """If a run's first call hangs, the guard's decision is all that comes."""
    return span.guard is not None and span.guard.writes and span.guard.decision == "allow"


class Forest:
    def __init__(self, spans: Mapping[str, Event]) -> None:
        self.children: dict[str, list[Event]] = {}
        self.roots: list[Event] = []
        for span in sorted(spans.values(), key=_order):
            if span.parent_id in spans:
                self.children.setdefault(span.parent_id, []).append(span)
            else:
                self.roots.append(span)
        self.missing = {root.parent_id for root in self.roots if not _anchored(root)}
        """Parents that have not arrived."""
        if {root.span_id for root in self.roots} >= self.children.keys():
            return  # Only roots have children, so there is no cycle.
        reached = [span for root in self.roots for span in self.subtree(root)]
        if len(reached) < len(spans):
            self._cut_cycles(spans, {span.span_id for span in reached})

    def subtree(self, root: Event) -> list[Event]:
        spans = [root]
        for span in spans:
            if span.span_id in self.children:
                spans += self.children[span.span_id]
        return spans

    def runs(self) -> list[RunTree]:
        """The runs, by start time, with the provisional one last."""
        runs: list[RunTree] = []
        strays: list[Event] = []
        parentless: list[Event] = []
        for root in self.roots:
            tops, loose = self._outermost(root)
            if tops and (_anchored(root) or not loose) and not self._is_graph(tops, loose):
                runs += [RunTree(top.span, [top], root) for top in tops]
                if any(branch.span.kind is Kind.TOOL for branch in loose):
                    runs.append(RunTree(root, loose, root))
            elif not root.parent_id:
                parentless += [root] if loose else []
            elif root.remote_parent and self._holds(root, Kind.MODEL):
                runs.append(RunTree(root, [Branch(root)], root))
            elif loose or not root.remote_parent:
                strays.append(root)
        if len(runs) == 1 == len(self.roots) and _anchored(self.roots[0]):
            return runs

        runs = self._join_handoffs(sorted(runs, key=_top_order))
        self._mark_sub_agents(runs, strays)
        unattached = [branch for run in runs if run.top is None for branch in run.branches]
        runs = [run for run in runs if run.top is not None]
        runs = self._with_parentless(runs, parentless)
        runs = self._absorb_under_root(runs)
        unattached += self._place_strays(runs, strays)
        return runs + ([RunTree(None, unattached, settled=False)] if unattached else [])

    def _cut_cycles(self, spans: Mapping[str, Event], reached: set[str]) -> None:
        for span in sorted(spans.values(), key=_order):
            if span.span_id not in reached:
                self.children[span.parent_id].remove(span)
                self.roots.append(span)
                reached.update(member.span_id for member in self.subtree(span))

    def _holds(self, root: Event, *kinds: Kind) -> bool:
        return root.kind in kinds or any(span.kind in kinds for span in self.subtree(root))

    def _outermost(self, root: Event) -> tuple[list[Branch], list[Branch]]:
        """The outermost agents and workflows under a root, and the work that is under none of them."""
        tops, loose = [], []
        pending = [Branch(root)]
        for branch in pending:
            span = branch.span
            if span.kind in _TOPS and (self._holds(span, *_WORK) or _brings_a_decision(span)):
                tops.append(branch)
            elif span.kind in _WORK:
                loose.append(branch)
            elif children := self.children.get(span.span_id):
                context = inherit(branch.inherited, span.context)
                pending += [Branch(child, context) for child in children]
        return tops, loose

    def _is_graph(self, tops: list[Branch], loose: list[Branch]) -> bool:
        """Agents that only think, beside tools that do the work, are the nodes of one hand-built graph."""
        return any(branch.span.kind is Kind.TOOL for branch in loose) and not any(
            self._holds(top.span, Kind.TOOL) for top in tops
        )

    def _handed_off(self, agent: Event, *, parent_to_come: bool) -> bool:
        if agent.kind is not Kind.AGENT or agent.failed or (agent.exchange and agent.exchange.output):
            return False
        spans = self.subtree(agent)
        work = [span for span in spans if span.kind in (Kind.MODEL, Kind.TOOL, Kind.HANDOFF)]
        if not work or any(span.paused for span in spans):
            return False
        last = max(work, key=_order)
        if last.exchange is None:
            return last.kind is Kind.HANDOFF
        # Some instrumentations leave the handoff out of the output. The parent will tell.
        return _asked_for_tools(last) or (parent_to_come and last.exchange.output == [])

    def _join_handoffs(self, runs: list[RunTree]) -> list[RunTree]:
        """A handoff makes sibling agent spans. They are one run, which has no top until their parent comes."""
        joined: list[RunTree] = []
        waiting: dict[str, RunTree] = {}
        for run in runs:
            assert run.top is not None
            assert run.root is not None
            agent, root = run.top, run.root
            if first := waiting.pop(agent.parent_id, None):
                first.branches += run.branches
                run = first
            else:
                joined.append(run)
            if agent.parent_id and self._handed_off(agent, parent_to_come=not _anchored(root)):
                waiting[agent.parent_id] = run
                if not _anchored(root):
                    run.top = None
        return joined

    def _mark_sub_agents(self, runs: list[RunTree], strays: list[Event]) -> None:
        """A missing parent whose model has asked for tools is an agent at work. One under it is no top."""
        parents = {run.root.parent_id for run in runs if run.root and not _anchored(run.root)}
        at_work_since = {
            stray.parent_id: stray.start
            for stray in reversed(strays)
            if stray.parent_id in parents and any(map(_asked_for_tools, self.subtree(stray)))
        }
        for run in runs:
            if run.root and at_work_since.get(run.root.parent_id, inf) < run.root.start:
                run.top = None

    def _with_parentless(self, runs: list[RunTree], roots: list[Event]) -> list[RunTree]:
        """Roots with work but no agent span join the agent that was running at the time, or else form one run
        together.
        """
        alone = []
        for root, host in _hosts(runs, roots):
            if host and root.kind in _WORK:
                host.branches.append(Branch(root))
            else:
                alone.append(root)
        bare = [root for root in alone if root.kind in _WORK]
        groups = [[root] for root in alone if root.kind not in _WORK] + ([bare] if bare else [])
        runs = runs + [RunTree(group[0], [Branch(root) for root in group], group[0]) for group in groups]
        return sorted(runs, key=_top_order)

    def _absorb_under_root(self, runs: list[RunTree]) -> list[RunTree]:
        """Where the trace's root is itself a run, an agent whose parent is missing was somewhere under it."""
        rooted = [run for run in runs if run.root and not run.root.parent_id]
        if len(rooted) != 1 or rooted[0].top is not rooted[0].root:
            return runs
        host = rooted[0]
        for run in runs:
            if run is not host:
                host.branches += run.branches
                host.has_hole = True
        return rooted

    def _place_strays(self, runs: list[RunTree], strays: list[Event]) -> list[Branch]:
        """Attaches spans whose missing parent could be a tool span of the run around them.

        Returns those left over.
        """
        unattached = []
        for stray, host in _hosts(runs, strays):
            if len(runs) == 1 and runs[0].top and not runs[0].top.parent_id:
                host = runs[0]
            if host and host.root and stray.parent_id != host.root.parent_id:
                host.has_hole = True
                if _anchored(host.root):
                    host.branches.append(Branch(stray))
                    continue
                host.settled = False  # As likely a step of another run under the same unfinished job.
            unattached.append(Branch(stray))
        at_work = (self._holds(one.span, *_WORK) or _began_a_write(one.span) for one in unattached)
        return unattached if any(at_work) else []


def _top_order(run: RunTree) -> tuple[int, str]:
    return _order(run.top or run.branches[0].span)


def _hosts(runs: list[RunTree], spans: list[Event]) -> Iterator[tuple[Event, RunTree | None]]:
    """Pairs each span with the run that was going on all through it."""
    starts = [_top_order(run)[0] - _SLACK for run in runs]
    for span in spans:
        position = bisect_right(starts, span.start)
        run = runs[position - 1] if position else None
        top = run and run.top
        yield span, run if top and (top.open_ended or span.end <= top.end + _SLACK) else None
