"""What the policy's probes must look up for one run, and what they must find. Pure."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.model import limits
from cleanstretch.model.policy.grading_keys import grading_keys
from cleanstretch.model.policy.probe_syntax import Reference, parse_reference
from cleanstretch.model.policy.probes import Outcomes, Probe
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.run import Check
from cleanstretch_detectors.values import MISSING, as_text, at_path, digest


class Lookup(Struct):
    values: dict[str, Any]
    matches: dict[str, Any]
    unchanged: dict[str, Any]


class ProbePlan(Struct):
    probe: Probe
    tool: str
    lookups: list[Lookup]
    problem: str = ""
    """Why some of the calls cannot be checked, if so."""

    @property
    def basis(self) -> str:
        """A digest of what the probe looks for. A result counts only while this stays the same."""
        return digest([grading_keys(self.probe, Probe.model_fields), self.lookups, self.problem])


class RunValues(Struct):
    """The values of a run that a probe's references can name."""

    steps: list[ReceiptStep]
    trace_id: str
    tenant: str
    conversation: str
    job: str
    case: str
    labels: dict[str, str]

    @classmethod
    def of(cls, receipt: Receipt) -> "RunValues":
        return cls(*(getattr(receipt, field) for field in cls.__struct_fields__))


class _UnboundError(Exception):
    pass


def plans_for(outcomes: Outcomes, run: RunValues) -> dict[str, ProbePlan]:
    """The plan of each probe that applies to this run, by name."""
    plans = {
        name: _plan(probe, run) for name, probe in outcomes.probes.items() if probe.job in (None, run.job)
    }
    return {name: plan for name, plan in plans.items() if plan.lookups or plan.problem}


def without_outdated(checks: list[Check], plans: Mapping[str, ProbePlan]) -> list[Check]:
    """A probe's result says nothing once a late span or a new policy has changed what it should look for."""
    kept = [check for check in checks if check.source != "probe"]
    for name, plan in plans.items():
        basis = plan.basis
        results = [check for check in checks if check.source == "probe" and check.name == name]
        kept += [check for check in results if check.basis == basis] or [
            replace(check, passed=None, detail="The probe or the run has changed since it looked.")
            for check in results
        ]
    return kept


def _plan(probe: Probe, run: RunValues) -> ProbePlan:
    calls = _calls_to_check(probe, run.steps)
    plan = ProbePlan(probe, calls[0].tool if calls else "", [])
    if len(calls) > limits.PROBED_CALLS:
        plan.problem = f"Only the first {limits.PROBED_CALLS} of {len(calls):,} calls were checked."
    by_record: dict[str, Lookup] = {}
    subjects: list[ReceiptStep | None] = [*calls[: limits.PROBED_CALLS]] if probe.after else [None]
    for call in subjects:
        try:
            values, matches, unchanged = (
                {name: _resolve(text, call, run) for name, text in references.items()}
                for references in (probe.values, probe.matches, probe.unchanged)
            )
        except _UnboundError as error:
            if call is None or call.status != "error":
                plan.problem = plan.problem or str(error)
            continue
        # Of two writes to one record, the last says what it holds, and the first what it held before.
        by_record.setdefault(digest(values), Lookup(values, matches, unchanged)).matches = matches
    plan.lookups = list(by_record.values())
    return plan


def _calls_to_check(probe: Probe, steps: list[ReceiptStep]) -> list[ReceiptStep]:
    """The calls that may have taken effect. If every call failed, the last, which is what the agent was after."""
    calls = [
        step
        for step in steps
        if probe.after
        and step.draft == probe.draft
        and step.status != "denied"
        and among(step.tool, [probe.after])
        and not (step.approval and step.approval.decision == "rejected")
    ]
    return [call for call in calls if call.status != "error"] or calls[-1:]


def _resolve(text: str, call: ReceiptStep | None, run: RunValues) -> Any:
    reference = parse_reference(text)
    if reference.part == "run":
        field, _, label = reference.path.partition(".")
        value = (run.labels.get(label) if label else getattr(run, field)) or MISSING
    else:
        source = _earlier_call(reference, call, run.steps) if reference.tool else call
        if source is None or reference.part in source.missing or reference.part in source.truncated:
            value = MISSING
        else:
            whole = getattr(source, reference.part)
            value = at_path(whole, reference.path) if reference.path else whole
    if value is MISSING:
        raise _UnboundError(f"The run has no {text}.")
    return value


def _earlier_call(
    reference: Reference, call: ReceiptStep | None, steps: list[ReceiptStep]
) -> ReceiptStep | None:
    """The latest success of the tool before the call. One for another record does not count."""
    own = _arguments(call) if call else {}
    best, most_shared = None, 0
    for step in steps[: call.index] if call else steps:
        if step.status == "ok" and among(step.tool, [reference.tool]):
            other = _arguments(step)
            # Two tools may have different names for one id, so its value counts under any name.
            shared = len({*own.values()} & {*other.values()})
            if shared >= most_shared and all(own.get(name, value) == value for name, value in other.items()):
                best, most_shared = step, shared
    return best


def _arguments(step: ReceiptStep) -> dict[str, str]:
    named = step.arguments if isinstance(step.arguments, dict) else {}
    return {name: as_text(value) for name, value in named.items()}
