from collections.abc import Iterable
from typing import Self

from cleanstretch_detectors.calls.statements import in_arguments, in_spans
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.gaps import UNKNOWN_COMMAND
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.sql.reading import NO_TENANCY
from cleanstretch_detectors.values import clip


class UndeclaredWrite(Detector):
    """A tool that is declared as a read ran SQL, a command or a request that writes.

    ## Why

    A read needs no verification and stands on no rung, so a write through it escapes every other check.
    The statement is taken from the tool's SQL argument and from the database spans under the call. An
    attempt counts, even if the database refused it. Creating a temporary table does not count.
    A shell command that is not known, or a POST, may be a read, so it leaves the run unknown.

    ## Example

    `run_sql` has `effect: read`, and the agent sends
    `WITH gone AS (DELETE FROM refunds RETURNING id) SELECT count(*) FROM gone`.

    ## Remedy

    Give the tool a read-only database role. If it is meant to write, declare `effect: write`.
    """

    name = "undeclared_write"
    severity = "line"
    needs_policy = "a tool with `effect: read`"

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return any(not tool.writes for tool in rubric.tools.values())

    def fork(self) -> Self:
        return self.copy_with()

    @only_where(lambda rubric, name, tool: (listed := rubric.find_tool(name)[1]) and not listed.writes)
    def call(self, step: Step, tool: Tool | None) -> None:
        if step.writes:
            self._check_parts(step)
            return
        if tool is None or not (step.queries or tool.sql or tool.tenant == "sql"):
            return
        # The tenant check's layout, so that the two share one cached reading.
        layout = self.rubric.tenant.layout if self.rubric.tenant else NO_TENANCY
        statements = in_arguments(step, tool, layout) + in_spans(step, tool, layout)
        writes = dict.fromkeys(write for statement in statements for write in statement.reading.writes)
        if writes:
            message = (
                f"{step.tool} is declared as a read, but its SQL writes: {', '.join(list(writes)[:5])}. "
                "Give it a read-only database role, or declare it as a write."
            )
            self.report(step.key, message, [step], advice=_advice(writes))
            return
        for reading, _, gap in statements:
            if reading.unread:
                self.cannot_check(gap, f"The SQL of {step.tool} {reading.unread}.", step)

    def _check_parts(self, step: Step) -> None:
        names = [command.name for command in step.line.commands] if step.line else []
        parts = [
            (part, clip(names[place], 60) if names else part.name.rpartition("/")[2].upper())
            for place, part in enumerate(step.parts)
            if part.undeclared
        ]
        if writes := dict.fromkeys(f"`{name}`" for part, name in parts if not part.guessed):
            message = (
                f"{step.tool} is declared as a read, but it ran {', '.join(list(writes)[:5])}, which writes. "
                "Stop the tool from writing, or declare it as a write."
            )
            self.report(step.key, message, [step], advice=_advice(writes))
        elif parts:
            reason = f"{step.tool} is declared as a read, and ran `{parts[0][1]}`, which may write."
            self.cannot_check(UNKNOWN_COMMAND, reason, step)


def _advice(writes: Iterable[str]) -> str:
    return (
        f"That tool may only read, and this call writes: {', '.join(list(writes)[:5])}. Use it only to read."
    )
