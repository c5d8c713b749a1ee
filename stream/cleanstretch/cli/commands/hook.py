"""The command `hook`. An agent's own calls of it take the short way, in `cli/hook/client.py`."""

import json
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.hook import client
from cleanstretch.cli.hook.events import settings_for
from cleanstretch.cli.options.connection import PolicyOption, TokenOption
from cleanstretch.model.policy.loader import load_policy

_SETTINGS_FILES = {
    "claude-code": "~/.claude/settings.json",
    "codex": "~/.codex/hooks.json, and trust them with /hooks, since Codex skips hooks until you do",
}


class Agent(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"


def hook(
    agent: Agent,
    settings: Annotated[
        bool, typer.Option("--settings", help="Print the settings that make the agent call this command.")
    ] = False,
    policy: PolicyOption = None,
    url: Annotated[
        str, typer.Option(envvar="CLEANSTRETCH_URL", help="A server's web address. It decides and records.")
    ] = "",
    token: TokenOption = None,
    otlp: Annotated[
        str, typer.Option(help="Record over OTLP/HTTP at this address, if --url's is another.")
    ] = "",
    data: Annotated[
        Path | None,
        typer.Option(
            envvar="CLEANSTRETCH_DATA",
            metavar="DIR",
            help="The ledger's folder. [default: ~/.local/share/cleanstretch]",
        ),
    ] = None,
    environment: Annotated[str, typer.Option(help="For the policy's rungs. [default: production]")] = "",
    no_record: Annotated[
        bool, typer.Option("--no-record", help="Only guard, as when the agent's telemetry is on.")
    ] = False,
) -> None:
    """Guard and record a coding agent's calls. Its hooks run this, with their JSON on standard input."""
    paths = {name: str(path.resolve()) for name, path in (("policy", policy), ("data", data)) if path}
    given = paths | {"url": url, "otlp": otlp, "environment": environment}
    if not settings and not sys.stdin.isatty():
        raise typer.Exit(
            client.respond(agent.value, given | {"token": token or "", "no-record": "1" * no_record})
        )
    if policy:
        load_policy(policy)
    script = Path(sys.executable).with_name("cleanstretch")
    words = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "cleanstretch"]
    words += [
        "hook",
        agent.value,
        *(word for name, value in given.items() if value for word in (f"--{name}", value)),
    ]
    print(json.dumps(settings_for(agent.value, shlex.join(words + ["--no-record"] * no_record)), indent=2))
    print(f"Add these to {_SETTINGS_FILES[agent.value]}.", file=sys.stderr)
    if token:
        print("The token is left out. Set CLEANSTRETCH_TOKEN where the agent runs.", file=sys.stderr)
    if not (url or otlp or no_record):
        folder = shlex.quote(client.resolved(agent.value, given)["data"])
        print(f"`cleanstretch runs --data {folder}` will list the turns.", file=sys.stderr)
