"""The `cleanstretch` program.

This module imports nothing that Python has not loaded already. The list of commands needs no more, and a
command that runs before every call of a coding agent must start almost as fast as Python does.
"""

import gc
import os
import sys

COMMANDS = {
    "Start": {
        "demo": ("demo", "Run example agents against a server, and see what it finds."),
        "serve": ("serve", "Receive spans, grade runs as they go, and serve the pages."),
        "init": ("onboarding", "Draft a policy from the runs that you have."),
        "doctor": ("onboarding", "Say what the runs lack, and how to fix it."),
        "hook": ("hook", "Guard and record Claude Code or Codex, from its hooks."),
        "schema": ("onboarding", "Print the policy's JSON Schema, for your editor."),
    },
    "Grade": {
        "check": ("check", "Grade runs that were saved to files."),
        "runs": ("runs", "List closed runs."),
        "show": ("runs", "Show one run's calls, findings and verdicts."),
        "report": ("report", "Say what went wrong most, and what changed."),
        "explain": ("explain", "Say what a detector catches, and what to do about it."),
        "review": ("review", "List unreviewed crossings, or confirm or dismiss findings."),
        "regrade": ("regrade", "Grade stored runs again under a new policy."),
    },
    "Ladder": {
        "ladder": ("ladder", "Show which actions have earned their next rung."),
        "sample": ("sample", "Draw runs at random, to label them for the ladder."),
        "label": ("sample", "Record that a run was good or bad."),
        "promote": ("promote", "Record that an action moves up a rung."),
        "hold": ("hold", "Hold an action or a whole agent at approve, or lift that."),
        "carry": ("promote", "Carry one release's evidence over to another."),
        "history": ("ladder", "List the decisions on record."),
    },
    "Evals": {
        "cases": ("cases", "Draft eval cases from stored runs or findings."),
        "eval": ("eval", "Run an agent on cases, with its tools in a sandbox."),
        "gate": ("gate", "Decide whether a release may ship."),
        "judge": ("judge", "Ask a model about each step of a sample of runs."),
    },
    "Operate": {
        "cluster": ("cluster", "Scale out, with a gateway, workers and a web role."),
        "token": ("serve", "Make an access token."),
        "export": ("upkeep", "Print whole receipts as JSON Lines."),
        "backup": ("upkeep", "Copy a ledger, also while it is being served."),
        "migrate": ("migrate", "Move a ledger between a folder, PostgreSQL and Redis."),
        "erase": ("upkeep", "Erase what a tenant's or a conversation's runs said."),
        "erasures": ("upkeep", "List the erasures on record."),
    },
}
"""By task. Each is a function or a Typer group of its own name in that module of `commands`, with its summary."""

SHORTCUTS = {"hook": "cleanstretch.cli.hook.client"}
"""A command that cannot wait for Typer names a module here. Its `run(arguments)` is tried first, and returns
the exit code, or None to leave the arguments, such as `--help`, to the command in `COMMANDS`."""


def collect_garbage_rarely() -> None:
    """Grading makes many small objects and no cycles, so the collector's usual pace costs a sixth of the time."""
    gc.set_threshold(200_000, 10, 10)


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    collect_garbage_rarely()
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)


def _dispatch(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("--help", "-h", "help"):
        print(_help())
        return 0 if arguments else 2
    if arguments[0] in SHORTCUTS:
        code: int | None = __import__(SHORTCUTS[arguments[0]], fromlist=["run"]).run(arguments[1:])
        if code is not None:
            return code
    from cleanstretch.cli.app import run

    return run(arguments)


def _help() -> str:
    lines = [
        "Usage: cleanstretch COMMAND [ARGS]...",
        "",
        "  Tells you whether your AI agents can be trusted to act.",
    ]
    for task, commands in COMMANDS.items():
        lines += ["", f"{task}:", *(f"  {name:<10}{summary}" for name, (_, summary) in commands.items())]
    lines += ["", "`cleanstretch COMMAND --help` gives its options, and `--version` the version."]
    return "\n".join(lines)
