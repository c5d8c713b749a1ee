"""The commands `init`, `doctor` and `schema`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    Format,
    FormatOption,
    TokenOption,
    UrlOption,
    connect,
)
from cleanstretch.cli.views.checkup_view import print_diagnosis, print_unused, unused_lines
from cleanstretch.cli.views.terminal import errors, output, plain, print_json
from cleanstretch.evals.onboarding.doctor import diagnose
from cleanstretch.evals.onboarding.draft import draft_policy
from cleanstretch.evals.onboarding.mcp import survey_tool_list
from cleanstretch.evals.onboarding.survey import Survey, survey_runs
from cleanstretch.evals.onboarding.unused import UnusedInFiles
from cleanstretch.grading.offline import grade, read_sources
from cleanstretch.model.errors import InputError, RefusedError
from cleanstretch.model.policy.loader import load_policy, parse_policy
from cleanstretch.model.policy.policy import NO_POLICY, Policy
from cleanstretch.model.policy.schema import policy_schema
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.setup import AgentQuery, Checkup, get_checkup, get_policy_draft

_OR_LEDGER = "With none, it reads the ledger."
_NO_RUN = "The input holds no agent run: no agent, model or tool span that can be recognised."


def init(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(help=f"Recorded runs, folders of them, or MCP tool lists. {_OR_LEDGER}"),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            help="Draft one entry, of this name: for all the files, or for that agent in the ledger."
        ),
    ] = None,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file to write, in place of standard output.")
    ] = None,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Draft a commented policy, in observe mode, from a ledger, recorded runs or an MCP tool list."""
    _require_one_source(context, files, data, url)
    if files:
        text = _draft_from_files(files, agent)
    else:
        text = connect(data, url, token)(get_policy_draft, AgentQuery(agent or "")).policy
    parse_policy(text, "the draft")
    if path is None:
        sys.stdout.write(text)
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RefusedError(f"{path}: not written: {error.strerror}") from None
    next_step = f"run `cleanstretch {'check' if files else 'serve'}` with --policy {path}"
    errors().print(plain(f"Wrote {path}. Read it, then {next_step}."), soft_wrap=True)


def _draft_from_files(files: list[str], agent: str | None) -> str:
    tool_lists = {file: survey for file in files if (survey := survey_tool_list(file))}
    if recorded := [file for file in files if file not in tool_lists]:
        surveys = survey_runs(_receipts(recorded, NO_POLICY, agent, UnusedInFiles()), agent)
    else:
        surveys = {agent or "*": Survey()}
    for survey in surveys.values():
        for listed in tool_lists.values():
            if len(surveys) == 1 or survey.tools.keys() & listed.tools.keys():
                survey.absorb(listed)
    return draft_policy(surveys)


def doctor(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(help=f"Recorded runs, folders of them, or - for standard input. {_OR_LEDGER}"),
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="The policy file.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="The policy entry for all the files, or the ledger's agent to look at.")
    ] = None,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Say what runs lack, which detectors that blinds, what made no run at all, and how to fix each."""
    _require_one_source(context, files, data, url)
    if files:
        rules, seen = load_policy(policy) if policy else NO_POLICY, UnusedInFiles()
        checkup = Checkup(diagnose(_receipts(files, rules, agent, seen), rules), seen.unused())
    elif policy and url:
        raise InputError("A server goes by its own policy, so --policy cannot go with --url.")
    else:
        checkup = connect(data, url, token, policy)(get_checkup, AgentQuery(agent or ""))
    if format is Format.JSON:
        print_json(checkup)
        return
    console = output()
    if not checkup.agents:
        whose = f" of the agent {agent!r}" if agent else ""
        console.print(
            plain(
                f"No run{whose} has closed yet. The server's /setup page says how to wire an agent.\n",
                lines=True,
            )
        )
    for unused in checkup.unused:
        print_unused(unused, console)
    for diagnosis in checkup.agents:
        print_diagnosis(diagnosis, console)


def schema() -> None:
    """Print the policy's JSON Schema, for your editor."""
    sys.stdout.write(policy_schema())


def _require_one_source(context: typer.Context, files: list[str] | None, data: Path, url: str | None) -> None:
    """Files win over the environment's variables, but not over what was typed beside them."""
    sources = (context.get_parameter_source(name) for name in ("data", "url"))
    if files and any(source and source.name == "COMMANDLINE" for source in sources):
        raise InputError("Give either files, or a ledger with --data or --url.")
    if not (files or url) and data == DEFAULT_DATA and not data.exists():
        raise InputError(
            "Say where the runs are: give files, a ledger's folder as --data, or a server as --url."
        )


def _receipts(files: list[str], policy: Policy, agent: str | None, seen: UnusedInFiles) -> Iterator[Receipt]:
    receipts = seen.receipts(grade(seen.inputs(read_sources(files)), policy, agent=agent))
    first = next(receipts, None)
    if first is None:
        raise InputError("\n".join([_NO_RUN, *(line for one in seen.unused() for line in unused_lines(one))]))
    yield first
    yield from receipts
