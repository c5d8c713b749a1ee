"""The commands `init`, `doctor` and `schema`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from cleanstretch.cli.views.terminal import errors, output, plain, print_json
from cleanstretch.model.errors import InputError, RefusedError

if TYPE_CHECKING:
    from cleanstretch.evals.onboarding.doctor import Diagnosis
    from cleanstretch.model.policy.policy import Policy
    from cleanstretch.model.receipt import Receipt


def init(
    files: Annotated[list[str], typer.Argument(help="Recorded runs, folders of them, or MCP tool lists.")],
    agent: Annotated[str | None, typer.Option(help="Draft one entry, of this name, for all input.")] = None,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file to write, in place of standard output.")
    ] = None,
) -> None:
    """Draft a commented policy, in observe mode, from recorded runs or an MCP tool list."""
    from cleanstretch.evals.onboarding.draft import draft_policy
    from cleanstretch.evals.onboarding.mcp import survey_tool_list
    from cleanstretch.evals.onboarding.survey import Survey, survey_runs
    from cleanstretch.model.policy.loader import parse_policy
    from cleanstretch.model.policy.policy import NO_POLICY

    tool_lists = {file: survey for file in files if (survey := survey_tool_list(file))}
    recorded = [file for file in files if file not in tool_lists]
    surveys = (
        survey_runs(_receipts(recorded, NO_POLICY, agent), agent) if recorded else {agent or "*": Survey()}
    )
    for survey in surveys.values():
        for listed in tool_lists.values():
            if len(surveys) == 1 or survey.tools.keys() & listed.tools.keys():
                survey.absorb(listed)
    text = draft_policy(surveys)
    parse_policy(text, "the draft")
    if path is None:
        sys.stdout.write(text)
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RefusedError(f"{path}: not written: {error.strerror}") from None
    errors().print(plain(f"Wrote {path}. Read it, then run `cleanstretch check` with --policy {path}."))


def doctor(
    files: Annotated[
        list[str], typer.Argument(help="Recorded runs, folders of them, or - for standard input.")
    ],
    policy: Annotated[Path | None, typer.Option(help="The policy file.")] = None,
    agent: Annotated[str | None, typer.Option(help="The policy entry to use for all input.")] = None,
    form: Annotated[Literal["text", "json"], typer.Option("--format", case_sensitive=False)] = "text",
) -> None:
    """Say what recorded runs lack, which detectors that blinds, and how to fix it."""
    from cleanstretch.evals.onboarding.doctor import diagnose
    from cleanstretch.model.policy.loader import load_policy
    from cleanstretch.model.policy.policy import NO_POLICY

    rules = load_policy(policy) if policy else NO_POLICY
    diagnoses = diagnose(_receipts(files, rules, agent), rules)
    if form == "json":
        print_json({"agents": diagnoses})
        return
    console = output()
    for diagnosis in diagnoses:
        _show(diagnosis, console)


def schema() -> None:
    """Print the policy's JSON Schema, for your editor."""
    from cleanstretch.model.policy.schema import policy_schema

    sys.stdout.write(policy_schema())


def _receipts(files: list[str], policy: "Policy", agent: str | None) -> Iterator["Receipt"]:
    from cleanstretch.grading.offline import grade

    receipts = grade(files, policy, agent=agent)
    first = next(receipts, None)
    if first is None:
        raise InputError("The input holds no agent run: no agent, model or tool span that can be recognised.")
    yield first
    yield from receipts


def _show(diagnosis: "Diagnosis", console: Console) -> None:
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
        for at, (label, text) in enumerate(rows):
            repeated = at > 0 and rows[at - 1][0] == label
            # Never folded, so that a switch can be copied.
            console.print(plain(f"    {'' if repeated else label:<9} {text}"), soft_wrap=True)
    console.print()
    console.print(Padding.indent(plain(f"Active: {', '.join(diagnosis.active)}"), 2))
    needs = Table.grid(padding=(0, 2))
    for name, keys in diagnosis.inactive.items():
        needs.add_row(plain(f"    {name}"), plain(f"needs {keys}", "dim"))
    if diagnosis.inactive:
        console.print("  Not switched on by the policy:", needs)
    console.print()
