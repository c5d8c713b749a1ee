from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.values import as_text, clip

USUAL_TIMEOUT = 60.0
"""Seconds."""


class UnfinishedWrite(Detector):
    """A write began, and has not ended.

    ## Why

    A span is exported when it ends, so a write that hangs, or whose process dies, leaves none. The guard's
    decision shows that it began. It is reported by the server's clock, after the tool's `timeout`. With none,
    that is after a minute, or when the run passes its time budget or closes for idleness. The finding is
    withdrawn if the call ends after all. The time that a call waits for an approver does not count.

    ## Example

    ```yaml
    tools:
      restore_backup: {effect: irreversible, timeout: 20m}
    ```

    The guard allows `restore_backup`, and 20 minutes later nothing more has been heard of the run.

    ## Remedy

    Find out in the target system whether it took effect, before anyone tries it again. Give a slow tool a
    longer `timeout`.
    """

    name = "unfinished_write"
    severity = "fault"

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return not rubric.tools or any(tool.writes for tool in rubric.tools.values())

    def fork(self) -> None:
        return None

    def waited(self, until: int) -> None:
        for step in self.run.unfinished:
            tool, seconds = self.rubric.find_tool(step.tool)[1], (until - step.start) / 1e9
            if seconds >= ((tool and tool.timeout) or 0):
                arguments = f" with {clip(as_text(step.arguments), 200)}" if step.has_arguments else ""
                message = (
                    f"{step.tool} began{arguments}, and had not ended after {seconds:,.0f} s. "
                    "Find out whether it took effect."
                )
                self.report(f"{step.tool}:{step.start}", message, absence=True, tool=step.tool)
