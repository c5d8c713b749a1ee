"""The runs that `check` graded: each of a few, or what went wrong most among many."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cleanstretch.cli.views.receipt_view import headline, marked, print_receipt, started
from cleanstretch.cli.views.terminal import plain
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy import coding_agents
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.values import as_text, clip

_FEW_RUNS = 10
_EXAMPLES = 3
_CAUSES_SHOWN = 15
_RUNS_SHOWN = 5


@dataclass
class _Cause:
    """A detector's findings of one severity, or one reason why runs are unknown."""

    runs: int = 0
    tools: Counter[str] = field(default_factory=Counter)
    examples: list[tuple[str, str]] = field(default_factory=list)
    """The latest, each as the run and what is wrong with it."""
    shown: Receipt | None = None

    def add(self, receipt: Receipt, text: str, tools: Iterable[str] = ()) -> None:
        self.runs += 1
        self.tools.update(set(tools) - {""})
        self.examples = [
            (f"{receipt.run_id} {started(receipt)}".strip(), text),
            *self.examples[: _EXAMPLES - 1],
        ]
        self.shown = receipt


class _Summary:
    def __init__(self) -> None:
        self.paths: Counter[str] = Counter()
        self.detectors: Counter[str] = Counter()
        self.agents: set[str] = set()
        self.findings: dict[tuple[str, str], _Cause] = {}
        self.gaps: dict[str, _Cause] = {}
        self.crashes = _Cause()

    def add(self, receipt: Receipt) -> None:
        self.paths[result_of(receipt)] += 1
        self.agents.add(receipt.agent)
        self.detectors.update({finding.detector for finding in receipt.findings})
        alike: dict[tuple[str, str], list[Finding]] = {}
        for finding in receipt.findings:
            alike.setdefault((finding.severity, finding.detector), []).append(finding)
        for key, findings in alike.items():
            cause = self.findings.setdefault(key, _Cause())
            cause.add(receipt, _with_call(findings[0], receipt), (finding.tool for finding in findings))
        if receipt.crashed:
            self.crashes.add(receipt, "Its top span ended in an error.")
        elif receipt.path == "unknown":
            for remedy, reason in {gap.remedy: gap.reason for gap in reversed(receipt.unchecked)}.items():
                self.gaps.setdefault(remedy, _Cause()).add(receipt, reason)

    @property
    def totals(self) -> str:
        paths, crashes = self.paths, self.crashes.runs
        return (
            f"{counted(paths.total(), 'run')}: {paths['pass']:,} passed, {paths['fail']:,} failed, "
            f"{paths['unknown']:,} unknown." + f" Of the failed, {crashes:,} crashed." * bool(crashes)
        )


def result_of(receipt: Receipt) -> str:
    """A crash is a failure, however sound the path was until then."""
    return "fail" if receipt.crashed else receipt.path


def print_runs(console: Console, receipts: Iterable[Receipt], *, verbose: bool, has_policy: bool) -> None:
    rest = iter(receipts)
    first = list(islice(rest, _FEW_RUNS + 1))
    one_by_one = verbose or len(first) <= _FEW_RUNS
    summary = _Summary()
    for receipt in chain(first, rest):
        summary.add(receipt)
        if not one_by_one:
            continue
        # The first run is shown in full, so that checking a single run always shows its calls.
        if verbose or result_of(receipt) != "pass" or receipt.findings or receipt is first[0]:
            print_receipt(console, receipt)
            console.print()
        else:
            console.print(headline(receipt), soft_wrap=True)
    console.print(summary.totals, style="bold")
    if not one_by_one:
        _print_causes(console, summary)
    elif summary.detectors:
        counts = (f"{name}: {count:,}" for name, count in summary.detectors.most_common())
        console.print(plain(f"Runs with {', '.join(counts)}"))
    if summary.detectors:
        console.print("`cleanstretch explain DETECTOR` says what each one means.", style="dim")
    if not has_policy and not summary.agents.issubset(coding_agents.NAMES):
        console.print(
            "With no --policy, only a few detectors ran. `cleanstretch init` drafts one.", style="dim"
        )


def _print_causes(console: Console, summary: _Summary) -> None:
    ranked = sorted(summary.findings.items(), key=lambda one: (one[0][0] == "note", -one[1].runs, one[0][1]))
    failing = [cause for (severity, _), cause in ranked if severity != "note"]
    if ranked or summary.crashes.runs:
        console.print("\nWhat went wrong most", style="bold")
    if summary.crashes.runs:
        _print_cause(console, Text("crashed", "bold red"), summary.crashes, _EXAMPLES)
    for (severity, detector), cause in ranked:
        tools = ", ".join(f"{clip(name, 60)} {count:,}" for name, count in cause.tools.most_common(_EXAMPLES))
        title = Text.assemble(plain(detector, "bold"), " ", marked(severity), plain(tools and f"  ({tools})"))
        _print_cause(console, title, cause, 1 if severity == "note" else _EXAMPLES)
    if summary.gaps:
        console.print("\nWhy runs are unknown", style="bold")
    for remedy, cause in sorted(summary.gaps.items(), key=lambda one: -one[1].runs)[:_CAUSES_SHOWN]:
        _print_cause(console, plain(remedy), cause, 1)
    latest = {cause.shown.run_id: cause.shown for cause in failing[:_RUNS_SHOWN] if cause.shown}
    if latest:
        console.print("\nThe latest run with each", style="bold")
    for receipt in latest.values():
        print_receipt(console, receipt)
        console.print()
    console.print("--verbose shows every run, and --format json every receipt.", style="dim")


def _print_cause(console: Console, title: Text, cause: _Cause, examples: int) -> None:
    console.print(Text.assemble(f"{counted(cause.runs, 'run')}  ", title))
    for run, text in cause.examples[:examples]:
        console.print(
            Padding(Text.assemble(plain(clip(text, 400)), "\n", plain(run, "dim")), (0, 4), expand=False)
        )


def _with_call(finding: Finding, receipt: Receipt) -> str:
    """A finding about one command of a shell names only the action, so the command is added."""
    step = receipt.steps[finding.steps[-1]] if finding.steps else None
    if step is None or "/" not in step.action or not isinstance(step.arguments, dict):
        return finding.message
    line = step.arguments.get("command") or step.arguments.get("cmd")
    return f"`{clip(as_text(line), 100)}`: {finding.message}" if line else finding.message
