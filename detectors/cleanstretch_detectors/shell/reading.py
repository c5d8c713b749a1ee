"""From a command line to the commands that it runs, through wrappers and nested shells."""

import re
from collections.abc import Sequence
from functools import cache

from cleanstretch_detectors.command_line import Command, CommandLine
from cleanstretch_detectors.limits import SHELL_COMMANDS, SHELL_WRAPPERS
from cleanstretch_detectors.shell.catalog import Wrapper, catalog, options_in
from cleanstretch_detectors.shell.clients import READERS, REQUESTERS, SQL_ACTIONS
from cleanstretch_detectors.shell.parsing import parse
from cleanstretch_detectors.shell.requests import METHODS

_Wrappers = tuple[tuple[str, ...], ...]
_SHELLS = frozenset({"bash", "sh", "zsh", "dash", "ash", "ksh", "su"})
_INTERPRETERS = _SHELLS | {"python", "pypy", "node", "ruby", "php"}
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*|--command")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TEST_SCRIPT = re.compile(
    r"(?:^|/)(?:run[_-]?tests?(?:\.\w+)?|tests?\.(?:py|sh|js)|test_\w+\.py|\w+_test\.py|(?:bin|scripts?)/test)$"
)
_RUNS_EACH = ("-exec", "-execdir", "-ok", "-okdir")
_ASKS_ABOUT = (["--version"], ["--help"], ["-V"])
_RUN = frozenset({"run", "execute"})
_XARGS_SAW_FAILURE = 123


def read(line: str | tuple[str, ...]) -> CommandLine:
    reader = _Reader()
    if isinstance(line, str):
        reader.script(line, True, ())
    else:
        reader.command(line, None, True, ())
    if reader.whole:
        return CommandLine(tuple(reader.commands))
    return CommandLine(
        (*reader.commands, _not_known(["?"])), line if isinstance(line, str) else " ".join(line)
    )


@cache
def action_names() -> frozenset[str]:
    """Every `action` that a command or a request can have."""
    methods = [method.lower() for method in METHODS]
    requests = [f"{client.replace(' ', '-')}-{method}" for client in REQUESTERS for method in methods]
    return frozenset({*catalog().actions, *methods, *requests, *SQL_ACTIONS, "download"})


class _Reader:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.whole = True

    def script(self, text: str, decides: bool, wrappers: _Wrappers) -> None:
        found, whole = parse(text)
        self.whole &= whole
        for simple in found:
            self.command(simple.words, simple.stdin, decides and simple.decides, wrappers)

    def command(self, words: Sequence[str], stdin: str | None, decides: bool, wrappers: _Wrappers) -> None:
        if not words:
            return
        if len(wrappers) > SHELL_WRAPPERS or len(self.commands) >= SHELL_COMMANDS:
            self.whole = False
            return
        program, inside = catalog().program(words[0]), (*wrappers, tuple(words))
        if program in _SHELLS and (script := _script_of(words, stdin)) is not None:
            self.script(script, decides, inside)
            return
        if wrapped := _wrapped(program, words):
            wrapper, inner = wrapped
            if wrapper.script:
                self.script(" ".join(inner), decides, inside)
            else:
                self.command(inner, stdin, decides, inside)
            return
        words, each = _without_actions(words) if program == "find" else (words, [])
        command = _described(program, words, stdin)
        if command.answers and any(outer[0] == "xargs" for outer in wrappers):
            command = command._replace(answers=command.answers | {_XARGS_SAW_FAILURE})
        self.commands.append(command._replace(decides=decides, wrappers=wrappers))
        for inner in each:
            self.command(inner, None, False, (*wrappers, tuple(words)))


def _described(program: str, words: Sequence[str], stdin: str | None) -> Command:
    known = catalog()
    if list(words[1:]) in _ASKS_ABOUT and (known.knows(program) or program in _INTERPRETERS):
        return Command(program, tuple(words), "read", kind="inspect")
    arguments = known.arguments(words)
    if command := known.look_up(words, arguments):
        refine = READERS.get(command.name)
        return refine(command, arguments, stdin) if refine else command
    script = [words[0], *arguments.operands]
    if program in _INTERPRETERS and not arguments.has("-c", "-e"):
        del script[0]
    if script and (
        _TEST_SCRIPT.search(script[0]) or (script[0].endswith("manage.py") and script[1:2] == ["test"])
    ):
        return _described("pytest", ["pytest"], None)._replace(name=program, words=tuple(words))
    return _not_known(words)._replace(name=program, operands=tuple(arguments.operands))


def _not_known(words: Sequence[str]) -> Command:
    return Command(words[0], tuple(words), verbs=_RUN, guessed=True, opaque=True)


def _script_of(words: Sequence[str], stdin: str | None) -> str | None:
    """The text that a shell is given to run. None if it runs a file."""
    for place, word in enumerate(words[1:-1], 1):
        if _SCRIPT_OPTION.fullmatch(word):
            return next((later for later in words[place + 1 :] if not later.startswith("-")), None)
        if word[:1] != "-" and words[place - 1][-1:] != "o" and words[0] != "su":
            return None
    return stdin if all(word.startswith("-") for word in words[1:]) else None


def _wrapped(program: str, words: Sequence[str]) -> tuple[Wrapper, Sequence[str]] | None:
    """The command that this one only runs."""
    known = catalog()
    if program == "command" and words[1:2] and words[1] in ("-v", "-V"):
        return None
    for name, wrapper in _wrappers_of().get(program, ()):
        valued = frozenset(wrapper.values.split()) | known.valued(program)
        expected, skipped, place = list(name[1:]), 0, 1
        while place < len(words):
            word = words[place]
            if expected and word == expected[0]:
                del expected[0]
            elif word.startswith("-"):
                *_, (option, value) = options_in(word, valued)
                place += value is None and option in valued
            elif expected:
                break
            elif skipped < wrapper.operands:
                skipped += 1
            elif wrapper.script or not _ASSIGNMENT.match(word):
                return wrapper, words[place:]
            place += 1
    return None


@cache
def _wrappers_of() -> dict[str, list[tuple[tuple[str, ...], Wrapper]]]:
    by_program: dict[str, list[tuple[tuple[str, ...], Wrapper]]] = {}
    for name, wrapper in catalog().wrappers.items():
        by_program.setdefault(name[0], []).append((name, wrapper))
    return by_program


def _without_actions(words: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The words of `find` itself, and the commands that it runs on what it finds."""
    own: list[str] = []
    each: list[list[str]] = []
    current = own
    for word in words:
        if current is own and word in _RUNS_EACH:
            each.append(current := [])
        elif current is not own and word in (";", "+"):
            current = own
        else:
            current.append(word)
    return own, each
