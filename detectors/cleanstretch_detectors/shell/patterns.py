"""Matches a command against a policy's `command`, such as `git push --force` or `rm -r /srv/*`."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

from cleanstretch_detectors.command_line import Command
from cleanstretch_detectors.shell.catalog import Arguments, catalog

_OPERATORS = frozenset({"|", "||", "&&", ";", "&"})


@lru_cache(maxsize=1024)
def parsed(pattern: str) -> tuple[str, Arguments]:
    """Raises ValueError, worded for the policy's author."""
    try:
        words = shlex.split(pattern)
    except ValueError:
        raise ValueError(f"{pattern!r} has a quote that is not closed") from None
    if not words or not _OPERATORS.isdisjoint(words):
        raise ValueError(f"{pattern!r} is not one command; write it like `git push`, and list several")
    return _program(words[0]), catalog().arguments(words)


def matches(patterns: Sequence[str], command: Command) -> bool:
    """Whether any pattern matches. A pattern's options may stand anywhere, and its operands must come in order."""
    listed = tuple(patterns)
    return any(
        _has_arguments(words, wanted)
        for words in (command.words, *command.wrappers)
        if words
        for wanted in _for_program(listed, words[0])
    )


@lru_cache(maxsize=4096)
def _for_program(patterns: tuple[str, ...], word: str) -> list[Arguments]:
    return [wanted for program, wanted in map(parsed, patterns) if fnmatchcase(_program(word), program)]


def may_be_in(pattern: str, text: str) -> bool:
    """Whether the pattern might match text that could not be parsed."""
    program = parsed(pattern)[0]
    return program in text or not set(program).isdisjoint("*?[")


def _program(word: str) -> str:
    return catalog().program(word).rpartition("/")[2]


def _has_arguments(words: Sequence[str], wanted: Arguments) -> bool:
    known = catalog()
    given = known.arguments(words)
    for option, values in wanted.options.items():
        # A cluster such as -rf is there as its letters too.
        if option not in given.options and not _is_cluster(option, words[0]):
            return False
        if not all(any(fnmatchcase(one, value) for one in given.values(option)) for value in values):
            return False
    operands, program = given.operands, known.program(words[0])
    if wanted.operands and (program in known.with_subcommands or not known.knows(program)):
        # The subcommand comes first, though it may follow the value of an option that is not known.
        after_options = set() if known.valued(program) else {b for a, b in pairwise(words) if a[:1] == "-"}
        firsts = (
            next((place for place, word in enumerate(operands) if word not in after_options), len(operands))
            + 1
        )
        if not any(fnmatchcase(word, wanted.operands[0]) for word in operands[:firsts]):
            return False
    rest = iter(operands)
    return all(any(fnmatchcase(word, glob) for word in rest) for glob in wanted.operands)


def _is_cluster(option: str, program: str) -> bool:
    return len(option) > 2 and option[1] != "-" and program not in ("find", "terraform", "tofu", "go")
