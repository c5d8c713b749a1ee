"""The `cleanstretch` program. A command's module is imported only when it runs, or for the help."""

import gc
import os
import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from cleanstretch.cli.views.terminal import errors, plain
from cleanstretch.model.errors import CleanstretchError

# Each command is a function, or a Typer group, of its own name in that module.
_COMMANDS = {
    "demo": "demo",
    "serve": "serve",
    "cluster": "cluster",
    "check": "check",
    "runs": "runs",
    "show": "runs",
    "ladder": "ladder",
    "promote": "promote",
    "carry": "promote",
    "review": "review",
    "history": "ladder",
    "regrade": "regrade",
    "export": "upkeep",
    "erase": "upkeep",
    "erasures": "upkeep",
    "backup": "upkeep",
    "cases": "cases",
    "eval": "eval",
    "gate": "gate",
    "judge": "judge",
    "explain": "explain",
    "token": "serve",
    "init": "onboarding",
    "doctor": "onboarding",
    "schema": "onboarding",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cleanstretch {metadata.version('cleanstretch')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Tells you, from OpenTelemetry spans, whether your AI agents can be trusted to act."""


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in [arguments[0]] if arguments and arguments[0] in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"{__name__}.commands.{_COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def collect_garbage_rarely() -> None:
    """Grading makes many small objects and no cycles, so the collector's usual pace costs a sixth of the time."""
    gc.set_threshold(50_000, 10, 10)


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit. An error that names its cause exits with 2, and no traceback."""
    arguments = sys.argv[1:] if arguments is None else arguments
    collect_garbage_rarely()
    try:
        build_app(arguments)(arguments, prog_name="cleanstretch")
    except CleanstretchError as error:
        errors().print(plain(f"error: {error}", lines=True), soft_wrap=True)
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
