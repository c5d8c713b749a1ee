"""Whether two calls are the same, where parts of either may not have been captured."""

from functools import lru_cache

from cleanstretch_detectors.calls.names import only_looks, words
from cleanstretch_detectors.calls.status import arguments_gap, result_gap
from cleanstretch_detectors.gaps import NO_CONTENT, Gap
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step

Identity = tuple[str, str, str]
"""The tool, the arguments and the result. A part that is not known is empty, and equals nothing."""

POLLS = 20
"""Equal calls that are allowed with a wait between, where the policy gives no `poll`."""

_WAITS = {"sleep", "wait", "await"}


def identity_of(step: Step) -> Identity:
    if step.failed and not step.has_result:
        return step.tool, step.arguments_digest, f"failed: {step.error}"
    return step.tool, step.arguments_digest, step.result_digest


def may_be_same(one: Identity, other: Identity) -> bool:
    return all(ours == theirs or not ours or not theirs for ours, theirs in zip(one, other, strict=True))


def content_gap(step: Step) -> Gap:
    return arguments_gap(step) or result_gap(step) or NO_CONTENT


def sleeps(step: Step) -> bool:
    """Whether the call lets time pass, so that what was read before may have changed."""
    return step.line.sleeps if step.line else _named_as_wait(step.tool)


def may_change_things(step: Step, tool: Tool | None) -> bool:
    """A write, or a tool of which neither the policy nor its name says that it only looks."""
    return step.writes or (tool is None and not step.effect and not only_looks(step.tool))


@lru_cache(maxsize=4096)
def _named_as_wait(name: str) -> bool:
    parts = words(name.rpartition("__")[2].rpartition(".")[2])
    return bool(parts) and (parts[0] in _WAITS or parts[-1] in _WAITS or parts in (("delay",), ("pause",)))
