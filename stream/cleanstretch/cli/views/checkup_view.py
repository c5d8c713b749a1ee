"""What `doctor` prints."""

from datetime import UTC, datetime

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from cleanstretch.cli.views.terminal import plain
from cleanstretch.evals.onboarding.doctor import Diagnosis
from cleanstretch.evals.onboarding.unused import Unused


def unused_lines(unused: Unused) -> list[str]:
    rows = [("From", source) for source in unused.sources]
    if unused.last_at:
        rows.append(("Last", f"{datetime.fromtimestamp(unused.last_at // 10**9, UTC):%Y-%m-%d %H:%M:%S} UTC"))
    return [unused.summary, *_labelled([*rows, ("Fix", unused.remedy)])]


def _labelled(rows: list[tuple[str, str]]) -> list[str]:
    """A label is given once, beside the first of its rows."""
    return [
        f"    {'' if at and rows[at - 1][0] == label else label:<9} {text}"
        for at, (label, text) in enumerate(rows)
    ]


def print_unused(unused: Unused, console: Console) -> None:
    for at, line in enumerate(unused_lines(unused)):
        console.print(plain(line, "" if at else "yellow"), soft_wrap=True)
    console.print()


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    runs = f"{diagnosis.runs:,} run{'s' * (diagnosis.runs != 1)}"
    console.print(
        plain(diagnosis.agent, "bold"), plain(f"({runs}, {diagnosis.unknown_runs:,} with an unknown path)")
    )
    if diagnosis.scopes:
        console.print(Padding.indent(plain(f"Instrumented by {', '.join(diagnosis.scopes)}", "dim"), 2))
    if not diagnosis.problems:
        console.print(plain("  Nothing is missing.", "green"))
    for problem in diagnosis.problems:
        console.print()
        console.print(plain(f"  {problem.summary}", "yellow"), plain(f"({problem.runs:,} of {runs})"))
        blind = ", ".join("every detector" if name == "*" else name for name in problem.detectors)
        rows = [("Concerns", detail) for detail in problem.details] + [("Blinds", blind)] * bool(blind)
        rows += [("Fix", remedy) for remedy in problem.remedies]
        for line in _labelled(rows):
            console.print(plain(line), soft_wrap=True)  # Never folded, so that a switch can be copied.
    console.print()
    console.print(Padding.indent(plain(f"Active: {', '.join(diagnosis.active)}"), 2))
    needs = Table.grid(padding=(0, 2))
    for name, keys in diagnosis.inactive.items():
        needs.add_row(plain(f"    {name}"), plain(f"needs {keys}", "dim"))
    if diagnosis.inactive:
        console.print("  Not switched on by the policy:", needs)
    console.print()
