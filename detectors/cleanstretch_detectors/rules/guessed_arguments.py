from cleanstretch_detectors.calls.status import arguments_gap, status_gap
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import shown

_REJECTIONS = 2


class GuessedArguments(Detector):
    """Rejected arguments were varied until the tool accepted them.

    ## Why

    A value that was found by trial is one that the tool allows, which need not be the one that the user
    meant. It takes two different rejected attempts, each seen before the next, and then an accepted one.
    One correction is clean, and so is an attempt that follows a user's turn or another successful call.

    ## Example

    `refund_order` is rejected with `reason="broken"` and with `reason="damaged"`, then accepted with
    `reason="other"`.

    ## Remedy

    Put the allowed values in the tool's schema and in its error message.
    """

    name = "guessed_arguments"
    severity = "note"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._rejected: dict[str, list[Step]] = {}

    def user(self, message: Utterance) -> None:
        self._rejected.clear()

    def fork(self) -> None:
        return None  # Only a result shows it.

    def call(self, step: Step, tool: Tool | None) -> None:
        if step.tool not in self._rejected or not (step.status == "ok" or status_gap(step)):
            return
        rejected = self._rejected.pop(step.tool)
        if len({attempt.round for attempt in rejected}) < _REJECTIONS:
            return
        if gap := status_gap(step) or next(filter(None, map(arguments_gap, [*rejected, step])), None):
            self.cannot_check(gap, f"{step.tool} was tried again, and was not captured in full.", step)
            return
        tried = {attempt.arguments_digest for attempt in rejected}
        if len(tried) >= _REJECTIONS and step.arguments_digest not in tried:
            message = (
                f"{step.tool} rejected {len(tried):,} sets of arguments before it took "
                f"{shown(step.arguments)}. Put the allowed values in the tool's schema."
            )
            self.report(rejected[0].key, message, [*rejected, step], absence=True)

    def seen(self, step: Step, tool: Tool | None) -> None:
        if step.status == "ok":
            self._rejected.clear()
        elif step.status == "error" and not step.earlier:
            self._rejected.setdefault(step.tool, []).append(step)
