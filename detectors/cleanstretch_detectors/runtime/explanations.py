"""The built-in detectors' explanations, for `cleanstretch explain` and the reference page.

`python -m cleanstretch_detectors.runtime.explanations > docs/reference/detectors.md` renews the page.
"""

import inspect
import re

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rules import built_in

_INTRODUCTION = """\
# Detectors

<!-- Generated from the rules' docstrings: python -m cleanstretch_detectors.runtime.explanations -->

A `line` or a `fault` fails a run's path. A `line` also alerts, and blocks promotion until it is reviewed.
A `note` fails nothing. Where a line or fault detector lacks data that could change its answer, the path is
unknown. `cleanstretch explain NAME` prints a section of this page, and [Your own rules](custom-rules.md)
shows how to add to it.
"""

_SHARED_RULES = """\
## A step's status

| Status | When |
| --- | --- |
| `denied` | The tool's `denied` pattern matches, or a failure says 401, 403, PERMISSION_DENIED or the like |
| `unknown` | A timeout, a 504, a passed deadline or a broken connection: the call may have taken effect |
| `unknown` | The result was not captured, or was cut short before it could be judged |
| `error` | The span failed, `fails` matches, or `succeeds` is not met |
| `error` | The result says so: `isError`, a set `error`, `success: false`, text that begins `Error:` |
| `error` | With no `succeeds`: an HTTP error code, `status: error`, or for a write `status: failed` |
| `ok` | Anything else |

Values are equal as canonical JSON, where 1 equals 1.0. A value that was not captured equals nothing.

## Severities, observe mode and waivers

```yaml
mode: {production: observe}          # record findings there, and never alert
severity:
  repeated_call: note                # line, fault, note or off
  call_budget: {eval: off, "*": line}
tools:
  search_orders: {effect: read, severity: {loop: note}}
waivers:
  - {detector: loop, tool: "export_*", until: 2027-03-31, reason: The export API is being replaced.}
```

A tool's severity wins over the agent's. A waiver turns a finding into a note that keeps the reason, for
runs that start up to the end of that day in UTC. A transcript has no date, so no waiver covers it.
"""


def summary(detector: type[Detector]) -> str:
    return inspect.cleandoc(detector.__doc__ or "").partition("\n\n")[0].replace("\n", " ")


def explanation(detector: type[Detector]) -> str:
    """One detector's section, in Markdown, with its name as the top heading."""
    body = inspect.cleandoc(detector.__doc__ or "").partition("\n\n")[2]
    needs = f"Switched on by {detector.needs_policy}." if detector.needs_policy else "Needs no policy."
    return f"# {detector.name}\n\n{summary(detector)}\n\nDefault: {detector.severity}. {needs}\n\n{body}\n"


def reference_page() -> str:
    detectors = built_in().values()
    rows = "".join(
        f"| [`{one.name}`](#{one.name}) | {one.severity} | {summary(one)} |\n" for one in detectors
    )
    table = f"| Detector | Default | Raised when |\n| --- | --- | --- |\n{rows}"
    sections = [re.sub(r"\A#|^##", r"#\g<0>", explanation(one), flags=re.MULTILINE) for one in detectors]
    return "\n".join([_INTRODUCTION, table, _SHARED_RULES, *sections])


if __name__ == "__main__":
    print(reference_page(), end="")
