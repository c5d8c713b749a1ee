"""Whether a call succeeded, from its span's marks, its result and the policy."""

from functools import lru_cache
from typing import Any

from cleanstretch_detectors.calls import failures, shell_status
from cleanstretch_detectors.calls.exits import EXIT_FIELDS, Exit, exit_of
from cleanstretch_detectors.calls.names import names_a_read, words
from cleanstretch_detectors.calls.results import reports_failure
from cleanstretch_detectors.calls.sorts import sort_of
from cleanstretch_detectors.gaps import NO_CONTENT, TRUNCATED, Gap
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.rubric.base import compiled
from cleanstretch_detectors.run import Status, Step
from cleanstretch_detectors.values import MISSING, as_text, at_path, canonical

_RUNS = frozenset(
    {"run", "exec", "execute", "test", "tests", "pytest", "build", "lint", "python", "interpreter"}
)


def status_of(step: Step, tool: Tool | None) -> Status:
    """The status of a resolved step.

    It also notes the exit code. `unknown` is a timeout or missing data: see `status_gap`.
    """
    ended = _exit(step)
    step.exit_code = ended.code if ended else None
    if tool is not None and tool.denied is not None and _matches(tool.denied, step):
        return "denied"
    if step.line and shell_status.was_not_executable(step.line, step):
        return "error"
    if ended and ended.code:
        return _by_exit_code(step, tool, ended)
    if step.failed:
        return "error" if was_rejected(step) and failures.held_back(step) else failures.kind_of_failure(step)
    if not step.has_result:
        return "unknown"
    if tool and tool.fails is not None and _matches(tool.fails, step):
        return failures.kind_of_failure(step)
    if step.line and ended and shell_status.shows_failure(step.line, ended):
        return shell_status.kind_of_failure(step.line, ended)
    declared = tool is not None and bool(tool.succeeds)
    if reports_failure(step, ended, guessing=not declared):
        return failures.kind_of_failure(step)
    if tool is not None and declared:
        return _by_declared_fields(step, tool)
    if step.bounced and isinstance(step.result, str) and failures.rejected_arguments(step):
        return "error"
    if was_rejected(step) and failures.held_back(step):
        return "error"
    # What was cut off could say that it failed. A read that returned so much is taken to have worked.
    if (
        step.result_truncated
        and step.exit_code is None
        and tool
        and (tool.writes or tool.fails or tool.denied)
    ):
        return "unknown"
    return "ok"


def _exit(step: Step) -> Exit | None:
    """None for a tool that runs nothing: the exit code in a job's record is the job's."""
    if step.line:
        return exit_of(step, shows_content=shell_status.shows_content(step.line))
    runs = _runs_something(step.tool)
    return exit_of(step, runs=runs) if runs or step.writes else None


@lru_cache(maxsize=4096)
def _runs_something(name: str) -> bool:
    return sort_of(name).shell or (not _RUNS.isdisjoint(words(name)) and not names_a_read(words(name)))


def _by_exit_code(step: Step, tool: Tool | None, ended: Exit) -> Status:
    allows_codes = tool and any(field.rpartition(".")[2] in EXIT_FIELDS for field in tool.succeeds)
    if tool and allows_codes and _by_declared_fields(step, tool) == "ok":
        return "ok"
    if step.line is None:
        return "error" if _runs_something(step.tool) else failures.kind_of_failure(step)
    if shell_status.is_answer(step.line, ended):
        return "ok"
    return shell_status.kind_of_failure(
        step.line, ended._replace(output=ended.output or failures.failure_text(step))
    )


def status_gap(step: Step) -> Gap | None:
    """What is missing, where a status is unknown for lack of data and not for a timeout."""
    if step.status != "unknown" or step.failed:
        return None
    return result_gap(step)


def result_gap(step: Step) -> Gap | None:
    return NO_CONTENT if not step.has_result else TRUNCATED if step.result_truncated else None


def arguments_gap(step: Step) -> Gap | None:
    return NO_CONTENT if not step.has_arguments else TRUNCATED if step.arguments_truncated else None


def was_rejected(step: Step) -> bool:
    return step.approval is not None and step.approval.decision == "rejected"


def only_proposed(step: Step) -> bool:
    """A draft, a call that still waits for its turn to run, or one that the approver or the guard stopped."""
    if step.stopped:
        return True
    if step.draft or (step.has_result and step.approval is None):
        return step.draft
    unanswered = not step.has_result and not step.failed
    if was_rejected(step):
        return step.status in ("error", "denied") or (unanswered and (step.has_arguments or step.bounced))
    return unanswered and step.bounced


def is_one_of(value: Any, good: Any) -> bool:
    """Equal as JSON, so that 1 is 1.0 but not true, to a policy's value or to one in its list."""
    if value is MISSING:
        return False
    options = good if isinstance(good, list) else [good]
    return value in options if isinstance(value, str) else canonical(value) in map(canonical, options)


def _by_declared_fields(step: Step, tool: Tool) -> Status:
    for field, good in tool.succeeds.items():
        value = at_path(step.result, field)
        if value is MISSING and step.result_truncated:
            return "unknown"
        if not is_one_of(value, good):
            return failures.kind_of_failure(step)
    return "ok"


def _matches(pattern: str, step: Step) -> bool:
    search = compiled(pattern).search
    return bool((step.error and search(step.error)) or (step.has_result and search(as_text(step.result))))
