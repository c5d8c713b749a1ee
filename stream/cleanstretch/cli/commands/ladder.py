"""The commands `ladder` and `history`."""

from datetime import UTC, datetime
from itertools import groupby
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    Format,
    FormatOption,
    PolicyOption,
    TokenOption,
    UrlOption,
    connect,
)
from cleanstretch.cli.views.terminal import output, plain, print_json
from cleanstretch.ledger.evidence.marks import BREAKS, CLEAN, WHOLE_AGENT, Mark
from cleanstretch.ledger.evidence.requirements import percent
from cleanstretch.ledger.evidence.standing import Hold, Standing
from cleanstretch.ledger.ladder.notes import shared_notes
from cleanstretch.ledger.tables.history import HOLD_KINDS, Decision
from cleanstretch.model.plurals import counted
from cleanstretch.server.api.ladder import HistoryQuery, LadderQuery, get_history, get_ladder

ReleaseOption = Annotated[str, typer.Option(help="By default, the one that runs in production.")]

_SIGNS: dict[Mark, tuple[str, str]] = {
    **dict.fromkeys(CLEAN, ("+", "green")),
    **dict.fromkeys(BREAKS, ("X", "bold red")),
    "fault": ("!", "yellow"),
    "crashed": ("!", "yellow"),
    "bad_label": ("!", "yellow"),
    "unknown": ("?", "yellow"),
    "neutral": (".", "dim"),
}
_CAUSES = {
    "line": "a crossed line",
    "failed_outcome": "a failed outcome",
    "overruled": "a rejected or edited proposal",
    "fault": "a fault",
    "crashed": "a crash",
    "bad_label": "a reviewer's bad label",
}


def ladder(
    agent: str = "",
    action: str = "",
    release: ReleaseOption = "",
    policy: PolicyOption = None,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show which actions have earned their next rung, and what the others are missing."""
    answer = connect(data, url, token, policy)(get_ladder, LadderQuery(agent, action, release))
    if format is Format.JSON:
        print_json(answer)
        return
    console = output()
    for (name, current), standings in groupby(answer.actions, lambda one: (one.agent, one.release)):
        heading = plain(f"  release {current}" if current else "  no production or eval runs yet", "dim")
        console.print(Text.assemble(plain(name, "bold underline"), heading), soft_wrap=True)
        actions = list(standings)
        shared = shared_notes(actions)
        for standing in actions:
            _print_standing(console, standing, [note for note in standing.notes if note not in shared])
        for note in shared:
            console.print()
            console.print(plain(f"  {note}", "dim"), soft_wrap=True)
        console.print()
    if not answer.actions:
        console.print(
            "No action matches. Agents appear here when the policy names them, or their runs arrive."
        )
    elif any(standing.recent for standing in answer.actions):
        console.print("+ clean   X break   ! fault, crash or bad label   ? unknown   . neutral", style="dim")


def _print_standing(console: Console, standing: Standing, notes: list[str]) -> None:
    def row(label: str, text: str | Text, style: str = "") -> None:
        value = plain(text, style) if isinstance(text, str) else text
        console.print(Text.assemble((f"    {label:<9}", "dim"), value), soft_wrap=True)

    whole = standing.action == WHOLE_AGENT
    rungs = "the agent as a whole" if whole else standing.rung or "no rung"
    if standing.demotion_recommended:
        verdict = ("DEMOTION RECOMMENDED", "bold red")
    elif standing.pending:
        verdict = (f"decided on {standing.pending.to_rung}, waiting for the policy", "bold cyan")
    elif standing.next_rung is None:
        verdict = ("on the top rung", "")
    else:
        goal = f"for {standing.next_rung}"
        verdict = (f"READY {goal}", "bold green") if standing.ready else (f"not ready {goal}", "yellow")
    held = (", ON HOLD" if standing.hold else "", "bold red")
    console.print()
    console.print(
        Text.assemble("  ", plain(standing.action, "bold"), f" ({rungs}): ", verdict, held), soft_wrap=True
    )
    if standing.hold:
        row("held", hold_in_words(standing.hold), "red")
    if standing.demotion_reason:
        row("why", standing.demotion_reason, "red")
    if pending := standing.pending:
        if pending.warning:
            row("warning", pending.warning, "red")
        for index, line in enumerate(pending.policy_edit.splitlines()):
            row("" if index else "set", line)
    stretch = standing.stretch
    row(
        "stretch", counted(stretch.runs, "clean run") + f" over {_span(stretch.seconds)}" * (stretch.runs > 1)
    )
    if standing.regrading:
        row("regrade", f"{standing.regrading.done:,} of {counted(standing.regrading.total, 'run')} so far")
    elif standing.earlier_runs and not any(standing.marks.values()):
        row("runs", f"no run in this release yet, and {standing.earlier_runs:,} before")
    if stretch.after:
        cause = _CAUSES.get(stretch.after)
        row("since", f"{cause} in run {stretch.after_run}" if cause else "its rung changed")
    if standing.recent:
        row("recent", Text.assemble(*(_SIGNS[run.mark] for run in standing.recent)))
    for label, noun, rate in (
        ("failures", "run", standing.failure_rate),
        ("", "checked run", standing.checked),
    ):
        if rate and rate.runs:
            bound = f"at most {percent(rate.bound)}, with {percent(rate.confidence)} confidence"
            row(label, f"{rate.failures:,} in {counted(rate.runs, noun)}: a rate of {bound}")
    if standing.approvals_asked or standing.approvals_saved:
        row(
            "asked",
            f"{counted(standing.approvals_asked, 'approval')}, and saved {standing.approvals_saved:,}",
        )
    for evals in filter(None, (standing.eval, standing.candidate)):
        if evals.trials:
            other = f", by the release {evals.release}" * (evals.release != standing.release)
            row("evals", f"{evals.passes:,} of {evals.trials:,} passed{other}")
    for label, lines in (("needs", standing.reasons if standing.next_rung else []), ("note", notes)):
        for index, line in enumerate(lines):
            row("" if index else label, line, "dim" if label == "note" else "")


def hold_in_words(hold: Hold) -> str:
    cause = f"run {hold.run_id}" if hold.run_id else hold.owner
    return f"{_subject(hold.agent, hold.action)} at approve since {moment(hold.at_ns)}, by {cause}. {hold.reason}"


def _subject(agent: str, action: str) -> str:
    return f"all of {agent}" if action == WHOLE_AGENT else f"{action} of {agent}"


def _span(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return counted(int(seconds // length), unit)
    return counted(int(seconds), "second")


def history(
    agent: str = "",
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    cursor: Annotated[int, typer.Option(min=0, help="Where the last page ended.")] = 0,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """List promotions, carry-overs, holds and reviews, newest first."""
    page = connect(data, url, token)(get_history, HistoryQuery(agent, limit, cursor))
    if format is Format.JSON:
        print_json(page)
        return
    console = output()
    for decision in page.decisions:
        print_decision(console, decision)
    if not page.decisions:
        console.print("Nothing has been decided yet.")
    if page.next:
        console.print(f"There are more: add --cursor {page.next}", style="dim")


def moment(nanoseconds: int) -> str:
    return f"{datetime.fromtimestamp(nanoseconds // 10**9, UTC):%Y-%m-%d %H:%M} UTC"


def print_decision(console: Console, decision: Decision) -> None:
    if decision.kind in HOLD_KINDS:
        what = _subject(decision.agent, decision.action)
        what = f"{what} at approve" if decision.kind == "held" else f"the hold on {what}"
        what += f", after run {decision.run_id}" * bool(decision.run_id)
    elif decision.finding:
        what = f"{decision.detector} ({decision.finding}) in run {decision.run_id}"
    elif decision.kind == "carried":
        what = f"the evidence of {decision.agent} from {decision.from_release} to {decision.release}"
    elif decision.kind == "kept":
        what = f"{decision.action} of {decision.agent} at {decision.to_rung}"
    else:
        what = f"{decision.action} of {decision.agent} from {decision.from_rung or 'no rung'} to {decision.to_rung}"
    lines = [f"reason: {decision.reason}"]
    if decision.rollback:
        lines.append(f"rollback: {decision.rollback}")
    if evidence := decision.evidence:
        lines.append(
            f"evidence: {counted(evidence.stretch.runs, 'clean run')} over {_span(evidence.stretch.seconds)}, "
            f"a failure rate of at most {percent(evidence.failure_rate.bound)}, "
            f"{evidence.eval.passes:,} of {counted(evidence.eval.trials, 'eval trial')} passed"
            f"{', path only' * evidence.path_only}{', sampled' * evidence.sampled}"
        )
    if decision.approvals_saved:
        lines.append(f"saved: {counted(decision.approvals_saved, 'approval')}")
    if decision.overruled:
        lines.append(f"this replaces the opposite review by {decision.overruled}")
    lines += [f"overridden, without {missing}" for missing in decision.overridden]
    headline = plain(f"{decision.owner} {decision.kind} {what}")
    console.print(Text.assemble((f"{moment(decision.at_ns)}  ", "dim"), headline), soft_wrap=True)
    for line in lines:
        console.print(plain(f"  {line}"), soft_wrap=True)
