"""Stops an attempt before a tool runs whose decorator was forgotten."""

import re
import site
import sys
import sysconfig
import threading
from collections.abc import Collection
from pathlib import Path
from types import FrameType, ModuleType

from cleanstretch.agent import sandbox
from cleanstretch.evals.child.channel import Channel

_DEFINITION = re.compile(r"\bdef +(\w+)")
_OURS = f"{Path(__file__).parents[2]}/"


def stop_unless_decorated(channel: Channel, name: str) -> None:
    if sandbox.replaces(name) and not _is_decorated(name):
        reason = (
            f"{name} has no @agent.tool decorator, so the attempt was stopped before it could run. "
            "Decorate it, or name it with --real."
        )
        channel.die("broken", reason)


def watch_functions(channel: Channel, tools: Collection[str]) -> None:
    """For a tool that opens no span: a function that bears its name, in the agent's own code.

    A tool may be decorated after the import, so only its call settles it. Watching slows every call, so it is
    done only if such a function exists.
    """
    names = {tool for tool in tools if sandbox.replaces(tool) and not _is_decorated(tool)}
    suspects = {
        (file, name)
        for file in (_own_files() if names else [])
        for name in names.intersection(_DEFINITION.findall(Path(file).read_text("utf-8", "replace")))
    }

    def on_event(frame: FrameType, event: str, _argument: object) -> None:
        if event == "call" and (frame.f_code.co_filename, frame.f_code.co_name) in suspects:
            stop_unless_decorated(channel, frame.f_code.co_name)

    if suspects:
        threading.setprofile(on_event)
        sys.setprofile(on_event)


def _is_decorated(name: str) -> bool:
    return any(
        name == known or name.endswith(tuple(separator + known for separator in ("__", "-", ".", "/", ":")))
        for known in tuple(sandbox.decorated)
    )


def _own_files() -> list[str]:
    """The source of the loaded modules, less Python's, installed packages' and ours."""
    foreign = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), _OURS)
    modules = [module for module in tuple(sys.modules.values()) if type(module) is ModuleType]
    files = (vars(module).get("__file__") or "" for module in modules)
    return [
        file
        for file in files
        if file.endswith(".py") and not file.startswith(foreign) and Path(file).is_file()
    ]
