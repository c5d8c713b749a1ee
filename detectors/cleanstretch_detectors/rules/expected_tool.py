from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step


class ExpectedTool(Detector):
    """A tool that the run was expected to call never appeared.

    ## Why

    An agent that answers without looking anything up may be answering from memory. Many paths are valid, so
    this is a note. Any call counts, whatever its result, and so does one in an earlier turn. An incomplete
    run is not judged, since the call may be among the spans that are missing.

    ## Example

    ```yaml
    expected_tools: [search_policy]
    jobs:
      refunds: {expected_tools: [get_order]}
    ```

    A `refunds` run that calls only `get_order` gets a note about `search_policy`.

    ## Remedy

    Say in the prompt when the tool must be used. To require a read before a write, use `verify`.
    """

    name = "expected_tool"
    severity = "note"
    needs_policy = "`expected_tools`, on the agent or a job"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._called: set[str] = set()

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return bool(rubric.expected_tools) or any(job.expected_tools for job in rubric.jobs.values())

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._called.add(step.reported_as or step.tool)

    def finish(self) -> None:
        if not self.run.complete:
            return
        job = self.rubric.jobs.get(self.run.job)
        for expected in self.rubric.expected_tools + (job.expected_tools if job else []):
            if not any(among(called, [expected]) for called in self._called):
                message = f"{expected} was expected and never called. Say in the prompt when it must be used."
                self.report(f"{expected}:{self.run.start}", message, absence=True, tool=expected)
