"""Runs one command with Typer. Only that command's module is imported."""

import atexit
import gc
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module

import typer

from cleanstretch.cli import COMMANDS
from cleanstretch.model.errors import CleanstretchError, InputError

MODULES = {name: module for commands in COMMANDS.values() for name, (module, _) in commands.items()}


def build_app(names: Iterable[str] = MODULES) -> typer.Typer:
    # Rich's tables would cut a variable's name short, and show a type beside every flag.
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(lambda: None)  # Without one, Typer takes a lone command for the whole program.
    for name in names:
        command = getattr(import_module(f"cleanstretch.cli.commands.{MODULES[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def run(arguments: list[str]) -> int:
    """An error that names its cause gives 2, and no traceback. Typer itself ends in SystemExit."""
    atexit.register(gc.freeze)  # Python would otherwise search the whole heap for garbage on its way out.
    name = arguments[0]
    try:
        if name == "--version":
            print(f"cleanstretch {import_module('importlib.metadata').version('cleanstretch')}")
        elif name in MODULES:
            build_app([name])(arguments, prog_name="cleanstretch")
        else:
            hint = "".join(f"Did you mean {near}? " for near in get_close_matches(name, MODULES, 1))
            raise InputError(f"There is no command {name!r}. {hint}`cleanstretch --help` lists them.")
    except CleanstretchError as error:
        from cleanstretch.cli.views.terminal import escaped

        print(escaped(f"error: {error}", lines=True), file=sys.stderr)
        return 2
    return 0
