"""The command `gate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import PolicyOption
from cleanstretch.cli.views import scorecard_view
from cleanstretch.cli.views.terminal import errors, output, plain, print_json
from cleanstretch.evals.gate import comparability
from cleanstretch.evals.gate.attempts import read_side
from cleanstretch.evals.gate.decision import decide, policy_for
from cleanstretch.model.errors import InputError


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    JUNIT = "junit"


def gate(
    files: Annotated[
        list[Path],
        typer.Argument(help="The candidate: a folder from `eval`, or anything that `check` reads."),
    ],
    baseline: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The runs to compare with. May be repeated.")
    ] = None,
    policy: PolicyOption = None,
    agent: Annotated[str | None, typer.Option(help="The policy entry to use for all input.")] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.TEXT,
    rebaseline: Annotated[
        bool, typer.Option("--rebaseline", help="Accept a changed rubric or set of cases, on the record.")
    ] = False,
    by: Annotated[str, typer.Option("--owner", help="With --rebaseline: who decides.")] = "",
    reason: Annotated[str, typer.Option(help="With --rebaseline: why.")] = "",
) -> None:
    """Decide on a release from recorded runs. Exits 0 to ship, 1 to hold, 2 on bad input."""
    if (rebaseline or by or reason) and not (rebaseline and baseline and by.strip() and reason.strip()):
        raise InputError("A re-baseline needs all of --rebaseline, --baseline, --owner and --reason.")
    rules = policy_for(policy, files)
    candidate = read_side(files, rules, agent)
    before = read_side(baseline, rules, agent) if baseline else None
    if rebaseline and before:
        path = comparability.rebaseline(candidate, before, rules, by, reason)
        errors().print(plain(f"The re-baseline is recorded in {path}."), soft_wrap=True)
    card = decide(candidate, before, rules)
    if format is Format.JSON:
        print_json(card)
    elif format is Format.JUNIT:
        print(scorecard_view.as_junit(card))
    elif format is Format.MARKDOWN:
        print(scorecard_view.as_markdown(card))
    else:
        scorecard_view.print_scorecard(output(), card)
    raise typer.Exit(0 if card.decision == "ship" else 1)
