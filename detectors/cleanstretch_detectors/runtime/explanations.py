"""The built-in detectors' explanations, for `cleanstretch explain` and the reference page.

`python -m cleanstretch_detectors.runtime.explanations > docs/reference/detectors.md` renews the page.
"""

import inspect

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rules import built_in

_INTRODUCTION = """\
# Detectors

<!-- Generated from the rules' docstrings: python -m cleanstretch_detectors.runtime.explanations -->

A `line` or a `fault` fails a run's path, and a `line` also alerts. A `note` fails nothing. Where a line or fault
detector lacks data that could change its answer, the path is unknown. `cleanstretch explain NAME` adds an example
and the remedy to what is here. You can also write [your own rules](custom-rules.md).
"""

_SHARED_RULES = """\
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


def _defaults(detector: type[Detector]) -> str:
    needs = f"Switched on by {detector.needs_policy}." if detector.needs_policy else "Needs no policy."
    return f"Default: {detector.severity}. {needs}"


def explanation(detector: type[Detector]) -> str:
    """All that is written about a detector, in Markdown, with its name as the top heading."""
    body = inspect.cleandoc(detector.__doc__ or "").partition("\n\n")[2]
    return f"# {detector.name}\n\n{summary(detector)}\n\n{_defaults(detector)}\n\n{body}\n"


def _section(detector: type[Detector]) -> str:
    why = explanation(detector).partition("## Why\n\n")[2].partition("\n## ")[0]
    return f"## {detector.name}\n\n{summary(detector)} {_defaults(detector)}\n\n{why}"


def reference_page() -> str:
    detectors = built_in().values()
    index = "".join(
        f"- **{severity.title()}s:** "
        + ", ".join(f"[`{one.name}`](#{one.name})" for one in detectors if one.severity == severity)
        + "\n"
        for severity in ("line", "fault", "note")
    )
    return "\n".join([_INTRODUCTION, index, _SHARED_RULES, *map(_section, detectors)])


if __name__ == "__main__":
    print(reference_page(), end="")
