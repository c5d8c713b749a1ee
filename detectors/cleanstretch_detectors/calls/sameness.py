"""Whether two calls are the same, where parts of either may not have been captured."""

from cleanstretch_detectors.calls.status import arguments_gap, result_gap
from cleanstretch_detectors.gaps import NO_CONTENT, Gap
from cleanstretch_detectors.run import Step

Identity = tuple[str, str, str]
"""The tool, the arguments and the result. A part that is not known is empty, and equals nothing."""


def identity_of(step: Step) -> Identity:
    if step.failed and not step.has_result:
        return step.tool, step.arguments_digest, f"failed: {step.error}"
    return step.tool, step.arguments_digest, step.result_digest


def may_be_same(one: Identity, other: Identity) -> bool:
    return all(ours == theirs or not ours or not theirs for ours, theirs in zip(one, other, strict=True))


def content_gap(step: Step) -> Gap:
    return arguments_gap(step) or result_gap(step) or NO_CONTENT
