"""Grades one run: as far as it has come, or to its end."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.grading.assembly.history import opening_of, remembered
from cleanstretch.grading.assembly.timeline import Timeline
from cleanstretch.grading.assembly.tree import RunTree
from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.grading.outcomes.approvals import PostedApprovals
from cleanstretch.grading.outcomes.plan import RunValues, plans_for, without_outdated
from cleanstretch.grading.outcomes.verdict import give_outcome, standing_checks
from cleanstretch.grading.runs.identity import Identity, main_exchange, release_of, tools_digest
from cleanstretch.model import limits
from cleanstretch.model.events import LOST_SPAN, UNSEEN_PROMPT, Event, Kind, PostedApproval
from cleanstretch.model.receipt import Receipt, ReceiptStep, Tokens
from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.finding import Finding, Unchecked, path_verdict
from cleanstretch_detectors.gaps import (
    DROPPED_ATTRIBUTES,
    INCOMPLETE,
    NO_CLOCK,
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


class RunGrading:
    """Call `play` or `take_over` once, before anything else."""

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
        self.approvals: list[PostedApproval] = []
        self.earlier_turns: list[Receipt] = []
        self._posted: PostedApprovals | None = None
        self._run = Run(
            trace.trace_id,
            identity.agent,
            identity.environment,
            identity.context.job,
            identity.tenant,
            self.start,
            self.opening.lost,
            trace.rungs,
        )
        self._receipt: Receipt | None = None
        self._lacks_order = not all(map(_START, work.spans)) and any(
            not span.start and span.kind in (Kind.MODEL, Kind.TOOL) for span in work.spans
        )
        # An MCP server's span says nothing of what its caller did before.
        self._lacks_caller = top is None and all(
            branch.span.remote_parent and not work.models for branch in tree.branches
        )

    @property
    def calls(self) -> list[Step]:
        return self.timeline.grader.steps

    def take_over(self, provisional: "RunGrading") -> None:
        """Plays only what `provisional` has not. See `continuation.continues`."""
        provisional._run.agent, provisional._run.start = self._run.agent, self._run.start
        self._run, self._posted, self.timeline = provisional._run, provisional._posted, provisional.timeline
        self.timeline.opening_model = self.opening.model
        self.timeline.extend(self.work, skip=len(self.timeline.played))

    def play(self) -> None:
        entry, earlier_turns = self.identity.entry, self.earlier_turns
        self.timeline = Timeline(Grader(entry, self._run, self.trace.occurrences), entry, self.trace.spans)
        decided = [step for turn in earlier_turns[-1:] for step in turn.proposals if step.approval]
        if earlier_turns and self.opening.shows_earlier_calls:
            earlier_turns = []
        moments = [moment for turn in earlier_turns for moment in remembered(turn)]
        if self.approvals or decided:
            self._posted = PostedApprovals(entry, self.approvals, decided)
            self.timeline.before_call = self._posted.apply
        # Instrumentations and datasets often leave the system prompt out, so its absence shows nothing.
        self.timeline.instruct(self.opening.instructions or [UNSEEN_PROMPT], self.start)
        self.timeline.open(moments + self.opening.moments, self.opening.model)
        self.timeline.extend(self.work)

    def new_findings(self) -> list[Finding]:
        return self._standing(self.timeline.grader.new_findings())

    def finish(self) -> Receipt:
        if self._receipt is None:
            self._receipt = self._finish()
        return self._receipt

    def _standing(self, findings: list[Finding]) -> list[Finding]:
        if self._lacks_caller or self._lacks_order or self.timeline.unread:
            findings = [found for found in findings if not found.rests_on_absence]
        return findings and [self._with_own_id(found) for found in findings]

    def _with_own_id(self, finding: Finding) -> Finding:
        """Two runs of a trace can make the same claim. Each is counted and reviewed by itself."""
        finders = self.trace.finders.setdefault(finding.id, {})
        number = finders.setdefault(self.run_id, len(finders))
        return replace(finding, id=digest([finding.id, number])[: len(finding.id)]) if number else finding

    def _finish(self) -> Receipt:
        run, work, top, timeline = self._run, self.work, self.tree.top, self.timeline
        paused = any(map(_PAUSED, work.spans))
        run.end = max(map(_END, work.spans))
        run.crashed = top is not None and top.failed and not top.paused
        run.exhausted = (top is not None and top.exhausted) or any(
            agent.span.exhausted for agent in work.agents if not agent.lane
        )
        timeline.close(work, run.end, crashed=run.crashed, paused=paused)
        if self._posted:
            for proposal in timeline.proposals:
                self._posted.apply(proposal)
            timeline.proposals += self._posted.unseen_proposals()
        steps = [self._receipt_step(step) for step in self.calls]
        run.checks = self._standing_checks(steps) if self.checks else []
        gaps = self._gaps()
        run.complete = not gaps
        findings, unchecked = self.timeline.grader.finish()
        findings = self._standing(findings)
        if timeline.lost_a_reply:
            _blame_dropped_attributes(unchecked)
        unchecked = gaps + unchecked
        if self.identity.unlisted:
            reason = f"The policy has no entry for the agent {run.agent!r}, so none of its rules applied."
            unchecked.append(Unchecked("*", reason, UNLISTED_AGENT.remedy, UNLISTED_AGENT.cause))

        identity, context = self.identity, self.identity.context
        exchange = main_exchange(work)
        tools = tools_digest(work, exchange)
        used = timeline.tokens.values()
        last = timeline.messages[-1] if timeline.messages else None
        if last and last.role == "user":
            last = next((said for said in reversed(timeline.messages) if said.role == "assistant"), None)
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
            proposals=[self._proposal(step) for step in timeline.proposals],
            messages=timeline.messages,
            answer=last.text if last else None,
            crashed=run.crashed,
            paused=paused,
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
            tenant=identity.tenant or "",
            job=context.job,
            case=context.case,
            labels=context.labels,
            start_ns=self.start,
            end_ns=run.end if self.start else 0,
            tokens=Tokens(sum(one.input for one in used), sum(one.output for one in used)) if used else None,
            tokens_by_model=timeline.tokens,
        )
        return (
            give_outcome(receipt, run.checks, identity.entry.outcomes.checkpoints) if run.checks else receipt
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
        if self.tree.top is None:
            gaps.append((INCOMPLETE, "The run's top span has not arrived, so calls may be missing."))
        if self.tree.has_hole:
            gaps.append((INCOMPLETE, "A span in the middle of the run is missing, and it could be a call."))
        if self._lacks_order:
            gaps.append((NO_CLOCK, "A call has no start time, so the order of the calls is not known."))
        if LOST_SPAN in self.trace.spans:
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

    def _proposal(self, step: Step) -> ReceiptStep:
        resolve(self.identity.entry, self._run, step)
        step.status = "unknown"
        return self._receipt_step(step)

    def _receipt_step(self, step: Step) -> ReceiptStep:
        tool = self.identity.entry.find_tool(step.tool)[1]
        stored = ReceiptStep(
            step.index,
            step.tool,
            step.status,
            step.arguments,
            step.result,
            error=step.error,
            round=step.round,
            effect=step.effect,
            action=step.action,
            rung=step.rung,
            draft=step.draft,
            approval=step.approval,
            queries=step.queries,
            agent=step.agent,
            recovered=step.recovered,
            reported_as=step.reported_as,
            call_id=step.call_id,
            span_id=step.span_id,
        )
        if self.start:
            stored.start_ns, stored.end_ns = step.start, step.end
        if not step.has_arguments:
            stored.missing.append("arguments")
        if not step.has_result:
            stored.missing.append("result")
        if step.arguments_truncated:
            stored.truncated.append("arguments")
        if step.result_truncated:
            stored.truncated.append("result")
        if tool and tool.tenant == "enforced":
            stored.tenant_enforced_by = tool.enforced_by or "elsewhere"
        return stored


def _blame_dropped_attributes(unchecked: list[Unchecked]) -> None:
    """The claim check knows that a reply is missing, but not that capture was on and the SDK dropped it."""
    for gap in unchecked:
        if gap.detector == "unverified_claim" and not gap.steps:
            gap.cause, gap.remedy = DROPPED_ATTRIBUTES
