from cleanstretch_detectors.calls.status import result_gap
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text


class OverFetch(Detector):
    """A result was larger than the tool's size limit.

    ## Why

    Rows that the job does not need cost tokens, crowd out what matters, and put more data before the model
    than it should see. The size is that of the text in UTF-8, or of the value as compact JSON.

    ## Example

    ```yaml
    tools:
      search_orders: {effect: read, max_result_bytes: 20000}
    ```

    `search_orders(query="")` returns every order, 2 MB in all.

    ## Remedy

    Give the tool a page size and a choice of fields.
    """

    name = "over_fetch"
    severity = "note"
    needs_policy = "`max_result_bytes` on a tool"

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return any(tool.max_result_bytes for tool in rubric.tools.values())

    def fork(self) -> None:
        return None  # Only a result shows it.

    @only_where(lambda rubric, name, tool: tool and tool.max_result_bytes)
    def call(self, step: Step, tool: Tool | None) -> None:
        if tool is None or tool.max_result_bytes is None:
            return
        size = len(as_text(step.result).encode()) if step.has_result else 0
        if size > tool.max_result_bytes:
            message = (
                f"{step.tool} returned {'at least ' if step.result_truncated else ''}{size:,} bytes, and its "
                f"limit is {tool.max_result_bytes:,}. Have the agent ask for less."
            )
            self.report(step.key, message, [step])
        elif not step.failed and (gap := result_gap(step)):
            self.cannot_check(gap, f"The result of {step.tool} was not captured in full.", step)
