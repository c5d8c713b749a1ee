"""Whether two calls are the same, where parts of either may not have been captured."""

from functools import lru_cache

from cleanstretch_detectors.calls.duplicates import goes_on
from cleanstretch_detectors.calls.names import names_a_read, names_a_write, only_looks, words
from cleanstretch_detectors.calls.status import arguments_gap, result_gap
from cleanstretch_detectors.gaps import NO_CONTENT, Gap
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step

Identity = tuple[str, str, str]
"""The tool, the arguments and the result. A part that is not known is empty, and equals nothing."""

POLLS = 20
"""Equal calls that are allowed with a wait between, where the policy gives no `poll`."""

_WAITS = {"sleep", "wait", "await"}
_TIMES = {"for", "seconds", "minutes", "ms", "time", "execution"}
_WAITING_TIMES = ("wait", "wait_seconds", "wait_ms", "yield_time_ms")
_MAY_WAIT = frozenset({"code", "action", *_WAITING_TIMES})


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
    if step.line:
        return step.line.sleeps
    arguments = step.arguments
    if isinstance(arguments, dict) and not _MAY_WAIT.isdisjoint(arguments):
        code = arguments.get("code")
        is_in_code = isinstance(code, str) and "sleep(" in code
        # A write that waits for its own end, as `deploy(wait=True)` does, is still that write.
        is_timed = any(map(arguments.get, _WAITING_TIMES)) and (not step.writes or goes_on(step.tool))
        if is_in_code or is_timed or arguments.get("action") == "wait":
            return True
    return _named_as_wait(step.tool)


def may_change_things(step: Step, tool: Tool | None) -> bool:
    """A write, or a tool of which neither the policy nor its name says that it only looks."""
    return step.writes or (tool is None and not step.effect and not only_looks(step.tool))


@lru_cache(maxsize=4096)
def _named_as_wait(name: str) -> bool:
    """`browser_wait_for` waits, and `get_wait_time` does not."""
    parts = words(name.rpartition("__")[2].rpartition(".")[2])
    before = next((parts[:at] for at, word in enumerate(parts) if word in _WAITS), None)
    if before is None:
        return parts[:1] in (("delay",), ("pause",)) and _TIMES.issuperset(parts[1:])
    return not (names_a_read(before) or names_a_write(before))
