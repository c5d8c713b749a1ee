"""Says, for each agent, what keeps its runs from being fully checked and how to fix it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from cleanstretch.ingest.dialects.coding import claude_code
from cleanstretch.ingest.dialects.switches import switch_for
from cleanstretch.model.policy.policy import NO_RULES, Policy
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.gaps import NO_CONTENT, TRUNCATED
from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.plan import detector_plan

_MOST_DETAILS = 10
_ANY_SWITCH = switch_for("")
_USE_HOOKS = "Record with `cleanstretch hook claude-code`, or check the session logs. Both hold every result."
_SUMMARIES = {
    "no_content": "Content is not captured.",
    "truncated": "Content is cut short.",
    "not_sent": "Claude Code's telemetry never holds the results of these tools.",
    "dropped_attributes": "The SDK dropped attributes.",
    "incomplete": "Runs are incomplete.",
    "unread_shape": "The model's output holds what could be a call, in a shape that is not read.",
    "sampled": "Traces are sampled, so a stretch covers only the runs that were kept.",
    "no_environment": "Runs name no environment, so none counts as production.",
    "unmapped_environment": "The policy does not map the environment, so it does not count as production.",
    "no_policy_entry": "The policy has no entry for this agent.",
    "unlisted_tools": "Tools are not listed, so no rule about their effect applies.",
}


class Problem(Struct):
    cause: str
    """A gap's cause, or one of the other keys of `_SUMMARIES`."""
    summary: str
    runs: int = 0
    detectors: list[str] = []
    """Those that it left unable to decide; `*` for all."""
    details: list[str] = []
    remedies: list[str] = []
    example_run: str = ""


class Diagnosis(Struct):
    agent: str
    runs: int = 0
    unknown_runs: int = 0
    scopes: list[str] = []
    problems: list[Problem] = []
    """The most frequent first."""
    active: list[str] = []
    """The detectors that the policy puts to work."""
    inactive: dict[str, str] = {}
    """The other built-in ones, each with what it needs in the policy."""


class _Symptom(NamedTuple):
    cause: str
    remedy: str
    detail: str = ""
    detector: str = ""


def diagnose(receipts: Iterable[Receipt], policy: Policy) -> list[Diagnosis]:
    """Reads receipts that were graded under this policy, once, and keeps none of them."""
    agents: dict[str, Diagnosis] = {}
    for receipt in receipts:
        if receipt.agent not in agents:
            agents[receipt.agent] = _blank(receipt.agent, policy)
        _record(agents[receipt.agent], receipt, list(_symptoms(receipt, policy)))
    for diagnosis in agents.values():
        diagnosis.problems.sort(key=lambda problem: (-problem.runs, problem.cause))
    return [agents[name] for name in sorted(agents)]


def _blank(agent: str, policy: Policy) -> Diagnosis:
    entry = policy.for_agent(agent)[1]
    active = sorted(kind.name for kind in detector_plan(entry).kinds)
    inactive = {
        name: "a severity other than `off`" if kind.applies(entry) else kind.needs_policy
        for name, kind in sorted(built_in().items())
        if name not in active
    }
    return Diagnosis(agent, active=active, inactive=inactive)


def _record(diagnosis: Diagnosis, receipt: Receipt, symptoms: list[_Symptom]) -> None:
    diagnosis.runs += 1
    diagnosis.unknown_runs += receipt.path == "unknown"
    diagnosis.scopes = _joined(diagnosis.scopes, receipt.scopes)
    for cause in {symptom.cause for symptom in symptoms}:
        problem = next((problem for problem in diagnosis.problems if problem.cause == cause), None)
        if problem is None:
            summary = _SUMMARIES.get(cause, "Checks cannot be made.")
            problem = Problem(cause, summary, example_run=receipt.run_id)
            diagnosis.problems.append(problem)
        own = [symptom for symptom in symptoms if symptom.cause == cause]
        problem.runs += 1
        problem.detectors = _joined(problem.detectors, (symptom.detector for symptom in own))
        problem.remedies = _joined(problem.remedies, (symptom.remedy for symptom in own))
        problem.details = _joined(problem.details, (symptom.detail for symptom in own))[:_MOST_DETAILS]


def _joined(known: list[str], more: Iterable[str]) -> list[str]:
    return sorted({*known, *more} - {""})


def _symptoms(receipt: Receipt, policy: Policy) -> Iterator[_Symptom]:
    yield from _in_the_spans(receipt)
    if receipt.sampled:
        yield _Symptom(
            "sampled", "Set OTEL_TRACES_SAMPLER=always_on, and send spans here before any tail sampling."
        )
    if receipt.environment == "unknown":
        # A transcript has no resource to carry one.
        if receipt.start_ns:
            remedy = (
                "Set OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=production, or staging or eval."
            )
            yield _Symptom("no_environment", remedy)
    elif receipt.environment not in policy.environment_names:
        yield _Symptom("unmapped_environment", "List it under `environments`.", receipt.environment)
    entry = policy.for_agent(receipt.agent)[1]
    if entry is NO_RULES:
        yield _Symptom("no_policy_entry", "Draft one with `cleanstretch init`, and pass it with --policy.")
        return
    for tool in {step.tool for step in receipt.steps}:
        if entry.find_tool(tool)[1] is None:
            yield _Symptom("unlisted_tools", "Add each under `tools`, with its effect.", tool)


def _in_the_spans(receipt: Receipt) -> Iterator[_Symptom]:
    """Missing content is told even where no detector of this policy needed it."""
    missing = {part for step in receipt.steps for part in step.missing if not step.error}
    details = [f"tool {'results' if part == 'result' else part}" for part in missing]
    blind = [gap.detector for gap in receipt.unchecked if gap.cause == NO_CONTENT.cause]
    if receipt.start_ns and receipt.complete and not (receipt.messages or receipt.crashed or receipt.paused):
        details.append("messages")
    if details or blind:
        switches = set(map(switch_for, receipt.scopes)) - {_ANY_SWITCH} or {_ANY_SWITCH}
        for switch in switches:
            yield _Symptom(NO_CONTENT.cause, f"For {switch.framework}, {switch.remedy}.")
        yield from (_Symptom(NO_CONTENT.cause, "", detail) for detail in details)
        yield from (_Symptom(NO_CONTENT.cause, "", "", detector) for detector in blind)
    # Of most tools, Claude Code says only that they worked. That matters only if a detector needed more.
    is_claude_code = any(scope.startswith(claude_code.SCOPE) for scope in receipt.scopes)
    unsent, cut = set[str](), set[str]()
    for step in receipt.steps:
        if step.truncated:
            is_unsent = is_claude_code and step.truncated == ["result"] and not step.result
            (unsent if is_unsent else cut).add(step.tool)
    yield from (_Symptom(*TRUNCATED, tool) for tool in cut)
    for gap in receipt.unchecked:
        if gap.cause == TRUNCATED.cause and unsent and not cut:
            yield from (_Symptom("not_sent", _USE_HOOKS, tool, gap.detector) for tool in unsent)
        elif gap.cause != NO_CONTENT.cause:
            yield _Symptom(gap.cause, gap.remedy, gap.reason, gap.detector)
