from typing import Self

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import NO_CLOCK, NO_TOKENS
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.agent import Budget
from cleanstretch_detectors.run import Run, Step

_ADVICE = "Look for wasted work, or raise the budget if the job needs it."
_WRAP_UP = "Make no more calls. Tell the user what you have done, and what is left."
_HUNG = "Look for a call that hangs, or a process that died."


class CallBudget(Detector):
    """The run used more calls, tokens or time than its budget.

    ## Why

    A run far above the usual cost is lost, even if it gets there in the end. Each budget that is passed is
    one finding, raised at the moment it is passed, and lists the calls that were over. A job's budget
    replaces the parts of the agent's that it sets. Under a token budget, a run with model calls that report
    no usage is unknown; under a time budget, so is a transcript. A run that hangs passes its time budget by
    the server's clock, and that finding is withdrawn if late spans show that it ended in time.

    ## Example

    ```yaml
    budget: {calls: 8, tokens: 60000, duration: 2m}
    jobs:
      nightly-report: {budget: {calls: 40}}
    tools:
      refund_order: {effect: irreversible, max_calls: 2}
    ```

    The ninth call of a run passes the budget, as does the third refund.

    ## Remedy

    Read the run for detours. If the job really needs more, raise the budget, or give that job its own.
    """

    name = "call_budget"
    severity = "fault"
    needs_policy = "`budget`, or `max_calls` on a tool"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        job = rubric.jobs.get(run.job)
        usual = rubric.budget
        own = job.budget if job and job.budget else usual
        self._max_calls = own.calls or usual.calls
        self._max_tokens = own.tokens or usual.tokens
        self._max_seconds = own.duration or usual.duration
        self._calls: dict[str, int] = {}
        self._made = self._tokens = 0
        self._counted: bool | None = None
        self._first = self._latest = self._silent_until = 0
        self._subjects: dict[str, str] = {}

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return (
            rubric.budget != Budget()
            or any(job.budget for job in rubric.jobs.values())
            or any(tool.max_calls for tool in rubric.tools.values())
        )

    def fork(self) -> Self:
        return self.copy_with(_calls=self._calls.copy(), _subjects={})

    def call(self, step: Step, tool: Tool | None) -> None:
        self._made += 1
        if self._max_calls and self._made > self._max_calls:
            message = f"The run made {self._made:,} calls, and its budget is {self._max_calls:,}. {_ADVICE}"
            advice = f"You have made all {self._max_calls:,} calls that you may. {_WRAP_UP}"
            # The run's budget is no tool's, so it does not take the severity of whichever call passed it.
            self.report(self._subject("calls", step.key), message, [step], advice=advice).tool = ""
        if tool is not None and tool.max_calls:
            count = self._calls[step.tool] = self._calls.get(step.tool, 0) + 1
            if count > tool.max_calls:
                message = f"{step.tool} was called {count:,} times, and may be {tool.max_calls:,}. {_ADVICE}"
                advice = (
                    f"It may be called at most {tool.max_calls:,} times. Go on without it, or tell the user."
                )
                self.report(self._subject(f"calls:{step.tool}", step.key), message, [step], advice=advice)
        if self.is_fork:
            self._check_tokens(step.end)
        self._check_time(step.end)

    def spent(self, tokens: int | None, at: int) -> None:
        self._tokens += tokens or 0
        self._counted = tokens is not None and self._counted is not False
        self._check_tokens(at)
        self._check_time(at)

    def _check_tokens(self, at: int) -> None:
        if self._max_tokens and self._tokens > self._max_tokens:
            message = (
                f"The run used {self._tokens:,} tokens, and its budget is {self._max_tokens:,}. {_ADVICE}"
            )
            self.report(self._subject("tokens", at), message, advice=f"Your tokens are used up. {_WRAP_UP}")

    def waited(self, until: int) -> None:
        self._silent_until = until
        self._check_time(until)

    def finish(self) -> None:
        self._check_time(self.run.end)
        if self._max_tokens and not self._counted and self._tokens <= self._max_tokens:
            self.cannot_check(NO_TOKENS, "There is a token budget, and the run's token counts are missing.")
        if self._max_seconds and not self.run.start:
            self.cannot_check(NO_CLOCK, "There is a time budget, and the run has no times.")

    def _subject(self, budget: str, moment: str | int) -> str:
        """The moment tells this run's finding from that of another run in the trace."""
        return self._subjects.setdefault(budget, f"{budget}:{moment}")

    def _check_time(self, now: int) -> None:
        if self._max_seconds and self.run.start:
            self._first = self._first or now
            if now > self._latest:
                self._latest = now
            seconds = (self._latest - self.run.start) / 1e9
            if seconds > self._max_seconds:
                silent = self._silent_until == self._latest
                took, advice = ("had not ended after", _HUNG) if silent else ("took", _ADVICE)
                message = (
                    f"The run {took} {seconds:,.1f} s, and its budget is {self._max_seconds:,g} s. {advice}"
                )
                subject = self._subject("duration", self._first)
                self.report(subject, message, absence=silent, advice=f"Your time is up. {_WRAP_UP}")
