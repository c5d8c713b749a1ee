"""Reads shell command lines: which programs they run, and what each does.

`parsing` splits a line into simple commands, and `reading` looks through their wrappers. `catalog` says what
a program does, from the files in `commands/`; `clients` covers those whose effect is in a script or request.
`patterns` holds a command against a policy's `command`.
"""

from functools import lru_cache

from cleanstretch_detectors.command_line import CommandLine

_SHORT = 2000


def read_line(line: str | tuple[str, ...]) -> CommandLine:
    """Takes text for a shell, or a program with its arguments. Never raises."""
    size = len(line) if isinstance(line, str) else sum(map(len, line))
    return (_read_short if size <= _SHORT else _read_long)(line)


def is_built_in(tool: str, action: str) -> bool:
    """Whether a command or a request through this tool can have this name, as `git-push` or `post`."""
    from cleanstretch_detectors.shell.reading import action_names

    return action in action_names() or f"{tool}-{action}" in action_names()


def _read(line: str | tuple[str, ...]) -> CommandLine:
    from cleanstretch_detectors.shell.reading import read  # most agents have no shell

    return read(line)


# Two caches, so that long lines cannot take much memory.
_read_short = lru_cache(maxsize=2048)(_read)
_read_long = lru_cache(maxsize=16)(_read)
