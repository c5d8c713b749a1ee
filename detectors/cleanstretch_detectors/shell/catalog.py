"""What common programs do, from the files in `commands/`. `commands/README.md` gives their format."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import msgspec
from msgspec import Struct

from cleanstretch_detectors.command_line import EFFECTS, Command, Effect, Kind

_VERSIONED = re.compile(r"(python|pip|pypy)[\d.]+")
_INSTALLED = re.compile(r"(?:^/|/\.?s?|^\.)bin/[^/]+$|^/s?bin/|(?:^|/)(?:gradlew|mvnw)$")
_NO_DRY_RUN = ("none", "false")


class _Entry(Struct, forbid_unknown_fields=True):
    commands: list[str]
    verbs: str = ""
    kind: Kind = ""
    action: str = ""
    opaque: bool = False
    guessed: bool = False
    answers: frozenset[int] = frozenset()


class Wrapper(Struct, forbid_unknown_fields=True):
    values: str = ""
    operands: int = 0
    script: bool = False


class _File(Struct, forbid_unknown_fields=True):
    aliases: dict[str, str] = {}
    values: dict[str, str] = {}
    same: dict[str, dict[str, str]] = {}
    wrappers: dict[str, Wrapper] = {}
    read: list[_Entry] = []
    write: list[_Entry] = []
    irreversible: list[_Entry] = []


class _Rule(NamedTuple):
    operands: tuple[str, ...]
    options: tuple[list[str], ...]
    """One of each list must be given."""
    command: Command


class Arguments(NamedTuple):
    operands: list[str]
    options: dict[str, list[str]]
    """Each under its usual spelling, with the values that it was given."""

    def values(self, *options: str) -> list[str]:
        return [value for option in options for value in self.options.get(option, ())]

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)


class Catalog:
    def __init__(self) -> None:
        self.wrappers: dict[tuple[str, ...], Wrapper] = {}
        self.actions: set[str] = set()
        self.verbs: set[str] = set()
        self.with_subcommands: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._values: dict[str, frozenset[str]] = {}
        self._same: dict[str, dict[str, str]] = {}
        self._rules: dict[str, list[_Rule]] = {}
        for path in sorted((files(__package__) / "commands").iterdir(), key=lambda path: path.name):
            if path.name.endswith(".toml"):
                self._add(msgspec.convert(tomllib.loads(path.read_text("utf-8")), _File))
        for rules in self._rules.values():
            rules.sort(key=_precedence, reverse=True)

    def _add(self, file: _File) -> None:
        self._aliases |= file.aliases
        self._same |= file.same
        for programs, options in file.values.items():
            self._values |= dict.fromkeys(programs.split("|"), frozenset(options.split()))
        for pattern, wrapper in file.wrappers.items():
            self.wrappers |= dict.fromkeys(_spellings(pattern.split()), wrapper)
        for effect in EFFECTS:
            for entry in getattr(file, effect):
                self._add_entry(effect, entry)

    def _add_entry(self, effect: Effect, entry: _Entry) -> None:
        verbs = frozenset(entry.verbs.split())
        self.verbs |= verbs
        opaque = entry.opaque or entry.guessed
        like = Command("", (), effect, "", verbs, entry.kind, entry.guessed, opaque, answers=entry.answers)
        for pattern in map(str.split, entry.commands):
            options = tuple(word.split("|") for word in pattern if word[0] == "-")
            for program, *operands in _spellings([word for word in pattern if word[0] != "-"]):
                name = [program, *(word for word in operands if "*" not in word)]
                action = entry.action.replace("{program}", program) or "-".join(name)
                command = like._replace(name=" ".join(name), action=action)
                self._rules.setdefault(program, []).append(_Rule(tuple(operands), options, command))
                self.actions.add(action)
                if name[1:]:
                    self.with_subcommands.add(program)

    def program(self, word: str) -> str:
        """`/usr/bin/python3` is `python`. A project's own `./test` is not the shell's."""
        if "/" in word and _INSTALLED.search(word):
            word = word.rpartition("/")[2]
        if versioned := _VERSIONED.fullmatch(word):
            word = versioned[1]
        return self._aliases.get(word, word)

    def knows(self, program: str) -> bool:
        return program in self._rules

    def valued(self, program: str) -> frozenset[str]:
        """Its options that take a value."""
        return self._values.get(program, frozenset())

    def arguments(self, words: Sequence[str]) -> Arguments:
        program = self.program(words[0])
        valued = self.valued("-".join([program, *words[1:2]])) or self.valued(program)  # `docker compose`
        same = self._same.get(program, {})
        found = Arguments([], {})
        rest = iter(words[1:])
        for word in rest:
            if word == "--":
                found.operands.extend(rest)
            elif word[:1] != "-" or word == "-":
                found.operands.append(word)
            else:
                for option, value in options_in(word, valued):
                    given = next(rest, "") if value is None and option in valued else value
                    found.options.setdefault(same.get(option, option), []).extend([given] if given else [])
        return found

    def look_up(self, words: Sequence[str], arguments: Arguments) -> Command | None:
        operands = arguments.operands
        for rule in self._rules.get(self.program(words[0]), ()):
            if (
                len(operands) >= len(rule.operands)
                and all(map(_fits, operands, rule.operands))
                and all(arguments.has(*options) for options in rule.options)
            ):
                named = rule.command.name.split()
                rest = [word for word in operands[: len(rule.operands)] if word not in named]
                command = rule.command._replace(
                    words=tuple(words), operands=(*rest, *operands[len(rule.operands) :])
                )
                return as_read(command) if _only_shows(command, arguments) else command
        return None


@cache
def catalog() -> Catalog:
    return Catalog()


def as_read(command: Command) -> Command:
    return command._replace(effect="read", verbs=frozenset(), kind="", guessed=False, opaque=False)


def options_in(word: str, valued: frozenset[str]) -> Iterator[tuple[str, str | None]]:
    """`-rf` is `-r` and `-f`, and also itself, since some programs spell long options with one dash."""
    option, equals, value = word.partition("=")
    if word.startswith("--") or option in valued or len(word) == 2:
        yield option, value if equals else None
        return
    for place, letter in enumerate(word[1:], 2):
        if f"-{letter}" in valued:
            yield f"-{letter}", word[place:] or None
            return
        if not letter.isalnum():
            break
        yield f"-{letter}", None
    yield option, value


def _only_shows(command: Command, arguments: Arguments) -> bool:
    """What a script or a container makes of such an option is not known."""
    if command.guessed or (command.opaque and command.name.startswith("docker")):
        return False
    dry_run = arguments.options.get("--dry-run")
    return arguments.has("--help") or (dry_run is not None and not set(dry_run) & set(_NO_DRY_RUN))


def _fits(operand: str, pattern: str) -> bool:
    return operand == pattern or ("*" in pattern and fnmatchcase(operand, pattern))


def _spellings(pattern: list[str]) -> Iterator[tuple[str, ...]]:
    return product(*(word.split("|") for word in pattern))


def _precedence(rule: _Rule) -> tuple[int, int, int]:
    """A subcommand says more than an option, which says more than "any operand"."""
    named = sum(operand != "*" for operand in rule.operands)
    return named, 2 * len(rule.options) + len(rule.operands), EFFECTS.index(rule.command.effect)
