"""Grades one run: as far as it has come, or to its end."""

from collections.abc import Container, Mapping
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.grading.assembly.decisions import Decisions
from cleanstretch.grading.assembly.guarded import time_with_approvers
from cleanstretch.grading.assembly.history import opening_of
from cleanstretch.grading.assembly.pauses import resumption_of
from cleanstretch.grading.assembly.timeline import Timeline
from cleanstretch.grading.assembly.tree import RunTree
from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.grading.outcomes.plan import RunValues, plans_for, without_outdated
from cleanstretch.grading.outcomes.verdict import give_outcome, standing_checks
from cleanstretch.grading.runs.identity import Identity, main_exchange, release_of, tools_digest
from cleanstretch.grading.runs.silence import Activity
from cleanstretch.grading.runs.steps import receipt_step
from cleanstretch.model import limits
from cleanstretch.model.events import (
    KAFKA_GAP,
    LOST_SPAN,
    UNSEEN_PROMPT,
    CallDecision,
    Event,
    GuardDecision,
    Kind,
)
from cleanstretch.model.receipt import Receipt, ReceiptStep, Tokens
from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.finding import Finding, Unchecked, path_verdict
from cleanstretch_detectors.gaps import (
    DROPPED_ATTRIBUTES,
    INCOMPLETE,
    LOST_IN_KAFKA,
    NO_CLOCK,
    NO_CONTENT,
    OVER_LIMIT,
    UNLISTED_AGENT,
    UNREAD_SHAPE,
    Gap,
)
from cleanstretch_detectors.run import Check, Run, Step
from cleanstretch_detectors.runtime.grader import Grader
from cleanstretch_detectors.values import digest

_START, _END, _PAUSED = attrgetter("start"), attrgetter("end"), attrgetter("paused")


class TraceContext(Struct):
    """What the runs of one trace share."""

    trace_id: str
    spans: Mapping[str, Event]
    overflowed: bool
    rungs: dict[str, str]
    occurrences: dict[str, int] = {}
    finders: dict[str, dict[str, int]] = {}
    """By the id that a detector gave a finding: the runs that have it, numbered."""
    crowded: bool = False
    """The trace has so many runs that a late check regrades only the run that it is about."""
    silences: list[Event] = []


class RunGrading:
    """The grading of one run. Call `play` before anything else."""

    timeline: Timeline

    def __init__(self, tree: RunTree, work: RunWork, identity: Identity, trace: TraceContext) -> None:
        self.tree = tree
        self.work = work
        self.identity = identity
        self.trace = trace
        top = tree.top
        self.run_id = (top.transcript_id or f"{trace.trace_id}-{top.span_id}") if top else trace.trace_id
        self.start = top.start if top else min(map(_START, work.spans))
        self.opening = opening_of(work, trace.spans, self.start)
        self.checks: list[Check] = [check for span in work.spans if span.checks for check in span.checks]
        self.approvals: list[CallDecision] = []
        """Decisions that came from outside the run's spans."""
        self.earlier_turns: list[Receipt] = []
        self.extensible = True
        """Whether more spans can be graded as they come, because they would not change how the run began."""
        self.numbers: dict[str, int] = {}
        """For each finding, how many runs of the trace had it before this one."""
        self.activity = Activity()
        self._silent_until = 0
        self._receipt: Receipt | None = None
        self._lacks_order = not all(map(_START, work.spans)) and any(
            not span.start and span.kind in (Kind.MODEL, Kind.TOOL) for span in work.spans
        )
        # An MCP server's span says nothing of what its caller did before.
        self._lacks_caller = top is None and all(
            branch.span.remote_parent and not work.models for branch in tree.branches
        )
        self._met_a_gap = LOST_SPAN in trace.spans and trace.spans[LOST_SPAN].record == KAFKA_GAP

    @property
    def calls(self) -> list[Step]:
        return self.timeline.grader.steps

    @property
    def resumed_at(self) -> str:
        """A run with no agent span is one model call of a loop, and its input always ends that way."""
        pending = self.opening.pending
        return pending[0][0].id if pending and (self.work.agents or self.work.tools) else ""

    def play(self, earlier_turns: list[Receipt] | None = None) -> None:
        identity, trace, work = self.identity, self.trace, self.work
        entry = identity.entry
        self.earlier_turns, self._receipt = earlier_turns or [], None
        run = Run(
            trace.trace_id,
            identity.agent,
            identity.environment,
            identity.context.job,
            identity.tenant,
            self.start + time_with_approvers(work.decided) if work.decided else self.start,
            self.opening.lost,
            trace.rungs,
        )
        resumption = resumption_of(self.opening, work, self.earlier_turns)
        decisions = Decisions(entry, work, resumption, self.approvals, whole=self.tree.top is not None)
        self.extensible = bool(work.models) or resumption.turn is None
        self.timeline = Timeline(Grader(entry, run, trace.occurrences), entry, trace.spans, decisions)
        # Instrumentations and datasets often leave the system prompt out, so its absence shows nothing.
        self.timeline.dialogue.instruct(self.opening.instructions or [UNSEEN_PROMPT], self.start)
        self.timeline.open(resumption, self.opening.model)
        self.timeline.extend(work)
        if self.tree.top is None and self.start:
            self.activity = Activity()
            self.activity.note(work)
            self._silent_until = self.activity.silent_until(trace.silences)
            if self._silent_until:
                self.timeline.waited(self._silent_until, self.activity.begun)

    def extend(self, work: RunWork) -> None:
        """Plays more spans of a run that has no top yet. Its receipt then needs it graded afresh."""
        self.timeline.decisions.records.add(work.decisions)
        self.timeline.extend(work)
        self.activity.note(work)

    def unplay(self) -> None:
        """Removes the run's findings from the trace's numbering, so that it can be graded again."""
        for step in self.calls:
            self.trace.occurrences[step.key.rpartition(":")[0]] -= 1
        for finding_id in self.numbers:
            del self.trace.finders[finding_id][self.run_id]
        self.numbers = {}

    @property
    def _run(self) -> Run:
        return self.timeline.grader.run

    def new_findings(self) -> list[Finding]:
        return self._standing(self.timeline.grader.new_findings())

    def finish(self) -> Receipt:
        if self._receipt is None:
            self._receipt = self._finish()
            if self.tree.top:  # It may wait out its grace among thousands, and a late span grades it afresh.
                self.timeline.grader.release()
        return self._receipt

    def _standing(self, findings: list[Finding], known: Container[str] | None = None) -> list[Finding]:
        if self._lacks_caller or self._lacks_order or self.timeline.unread or self._met_a_gap:
            findings = [found for found in findings if not found.rests_on_absence]
        return findings and [self._with_own_id(found, known) for found in findings]

    def _with_own_id(self, finding: Finding, known: Container[str] | None) -> Finding:
        """Two runs of a trace can make the same claim. Each is counted and reviewed by itself.

        A claim that only a failed check disproves is not among the `known` findings. Checks come in any order,
        so it is named after its run, and moves no other run's number.
        """
        if known is not None and finding.quote and finding.id not in known:
            return replace(finding, id=digest([finding.id, self.run_id])[: len(finding.id)])
        finders = self.trace.finders.setdefault(finding.id, {})
        number = self.numbers[finding.id] = finders.setdefault(self.run_id, len(finders))
        return replace(finding, id=digest([finding.id, number])[: len(finding.id)]) if number else finding

    def _finish(self) -> Receipt:
        run, work, top, timeline = self._run, self.work, self.tree.top, self.timeline
        last_heard = max(map(_END, work.spans))
        run.end = max(last_heard, self._silent_until)
        run.crashed = top is not None and top.failed and not top.paused
        run.exhausted = (top is not None and top.exhausted) or any(
            agent.span.exhausted for agent in work.agents if not agent.lane
        )
        paused = not run.crashed and self._paused()
        died = not (paused or run.exhausted) and (top is None or run.crashed)
        begun = self.activity.begun if died else []
        timeline.close(work, last_heard, crashed=run.crashed, paused=paused, died=died, begun=begun)
        proposals = [
            self._proposal(*one) for one in timeline.decisions.proposals(timeline.unanswered, paused=paused)
        ]
        steps = [receipt_step(self.identity.entry, step, timed=bool(self.start)) for step in self.calls]
        run.checks = self._standing_checks(steps) if self.checks else []
        gaps = self._gaps()
        run.complete = not gaps
        known = None
        if self.trace.crowded and any(check.passed is False for check in run.checks):
            known = {*self.numbers, *(found.id for found in timeline.grader.new_findings())}
        findings, unchecked = timeline.grader.finish()
        findings = self._standing(findings, known)
        if timeline.lost_a_reply:
            _blame_dropped_attributes(unchecked)
        unchecked = gaps + unchecked
        if self.identity.unlisted:
            reason = f"The policy has no entry for the agent {run.agent!r}, so none of its rules applied."
            unchecked.append(Unchecked("*", reason, UNLISTED_AGENT.remedy, UNLISTED_AGENT.cause))

        identity, context = self.identity, self.identity.context
        exchange = main_exchange(work)
        tools = tools_digest(work, exchange)
        used = timeline.dialogue.tokens.values()
        sent = (
            said
            for said in reversed(timeline.dialogue.messages)
            if said.role == "assistant" and not said.withheld
        )
        last = next(sent, None)
        receipt = Receipt(
            run_id=self.run_id,
            trace_id=run.trace_id,
            agent=identity.agent,
            environment=identity.environment,
            complete=run.complete,
            path=path_verdict(findings, unchecked),
            outcome="unknown",
            steps=steps,
            findings=findings,
            unchecked=unchecked,
            proposals=proposals,
            guard=_worth_keeping(work.decided) if work.decided else [],
            messages=timeline.dialogue.messages,
            answer=last.text if last else None,
            crashed=run.crashed,
            crashed_with=self.tree.top.error_type if run.crashed and self.tree.top else "",
            paused=paused,
            paused_at=timeline.last_request_id
            if any(not one.approval or one.waiting for one in proposals)
            else "",
            resumed_at="" if context.conversation else self.resumed_at,
            resumes=timeline.decisions.resumes,
            silent_since_ns=last_heard if self._silent_until else 0,
            sampled=context.sampled,
            release=release_of(identity, exchange.model, tools),
            rubric_hash=identity.entry.rubric_hash,
            model=exchange.model,
            prompt_version=context.prompt_version,
            tools_digest=tools,
            service=identity.origin.service,
            service_version=identity.origin.version,
            scopes=sorted({span.origin.scope for span in work.spans if span.kind} - {""}),
            conversation=context.conversation,
            tenant=identity.tenant or identity.default_tenant,
            tenant_by_default=bool(identity.default_tenant),
            job=context.job,
            case=context.case,
            labels=context.labels,
            start_ns=self.start,
            end_ns=run.end if self.start else 0,
            tokens=Tokens(sum(one.input for one in used), sum(one.output for one in used)) if used else None,
            tokens_by_model=timeline.dialogue.tokens,
        )
        return (
            give_outcome(receipt, run.checks, identity.entry.outcomes.checkpoints) if run.checks else receipt
        )

    def _paused(self) -> bool:
        """Whether the run ended waiting for a person. A pause that the run itself got past does not count."""
        if self.timeline.decisions.waits:
            return True
        if not any(map(_PAUSED, self.work.spans)):
            return False
        went_on = max((model.span.start for model in self.work.models if not model.lane), default=0)
        return any(
            span.paused and span.end >= went_on and span.kind is not Kind.TOOL for span in self.work.spans
        )

    def _standing_checks(self, steps: list[ReceiptStep]) -> list[Check]:
        checks, identity, context = self.checks, self.identity, self.identity.context
        if any(check.source == "probe" for check in checks):
            values = RunValues(
                steps,
                self.trace.trace_id,
                identity.tenant or "",
                context.conversation,
                context.job,
                context.case,
                context.labels,
            )
            checks = without_outdated(checks, plans_for(identity.entry.outcomes, values))
        return standing_checks(checks)

    def _gaps(self) -> list[Unchecked]:
        gaps: list[tuple[Gap, str]] = []
        if self._silent_until:
            seconds = (self._silent_until - self.activity.latest) / 1e9
            gaps.append(
                (INCOMPLETE, f"The run never ended: nothing came for {seconds:,.0f} s after its last span.")
            )
        elif self.tree.top is None:
            gaps.append((INCOMPLETE, "The run's top span has not arrived, so calls may be missing."))
        if self.tree.has_hole:
            gaps.append((INCOMPLETE, "A span in the middle of the run is missing, and it could be a call."))
        if self._lacks_order:
            gaps.append((NO_CLOCK, "A call has no start time, so the order of the calls is not known."))
        if self._met_a_gap:
            gaps.append(
                (LOST_IN_KAFKA, "Kafka lost messages from the time of this run, and they could be calls.")
            )
        elif LOST_SPAN in self.trace.spans:
            gaps.append(
                (INCOMPLETE, "A span of this trace was invalid or too large, and it could be a call.")
            )
        if shape := self.timeline.unread:
            gaps.append(
                (UNREAD_SHAPE, f"The model's output could hold a call, as {shape!r}, that was not read.")
            )
        if self.trace.overflowed:
            gaps.append(
                (OVER_LIMIT, f"Only the first {limits.SPANS_PER_TRACE:,} spans of the trace were read.")
            )
        if self.timeline.overflowed:
            gaps.append((OVER_LIMIT, f"Only the first {limits.STEPS_PER_RUN:,} calls were graded."))
        return [Unchecked("*", reason, gap.remedy, gap.cause) for gap, reason in gaps]

    def _proposal(self, step: Step, waiting: bool) -> ReceiptStep:
        resolve(self.identity.entry, self._run, step)
        step.status = "unknown"
        if self.work.decided and self.calls and not (self.work.models or step.span_id):
            step.round = self.calls[-1].round + 1  # The guard was asked after the run's calls.
        return replace(receipt_step(self.identity.entry, step, timed=bool(self.start)), waiting=waiting)


def _worth_keeping(decided: list[Event]) -> list[GuardDecision]:
    """The guard's decisions for the receipt, without repeats: an adapter may ask twice about one call."""
    said = (span.guard for span in decided if span.guard)
    notable = (one for one in said if one.writes or one.cause)
    return [one for one, _ in groupby(notable)][: limits.STEPS_PER_RUN]


def _blame_dropped_attributes(unchecked: list[Unchecked]) -> None:
    """A detector knows that a reply is missing, but not that capture was on and the SDK dropped it."""
    for gap in unchecked:
        if gap.cause == NO_CONTENT.cause and not gap.steps:
            gap.cause, gap.remedy = DROPPED_ATTRIBUTES
