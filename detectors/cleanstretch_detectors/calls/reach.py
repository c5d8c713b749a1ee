"""Which records a command line reaches for, in lower case."""

import re
from collections.abc import Iterable
from typing import Any

from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.command_line import Command, CommandLine

_TOKEN = re.compile(r"[\w@./~-]+")
_TABLE = re.compile(r"""\b(?:table|relation|view) ["'`]?([\w.]+)""")
_ONLY_PRINTS = ("echo", "printf", "cd")
_SHORTEST = 3


def tokens_in(texts: Iterable[str]) -> set[str]:
    tokens = {token for text in texts for token in _TOKEN.findall(text.lower())}
    return (
        tokens
        | {part for token in tokens for part in token.removeprefix("./").split("/")}
        | {token.removeprefix("./") for token in tokens}
    )


def named_by_line(line: CommandLine, arguments: Any) -> set[str]:
    """A script may hold the name anywhere. A message, or a look at a file's permissions, reaches nothing."""
    if not line.understood:
        return tokens_in(texts_in(arguments)) | set(map(_whole, line.commands))
    named = set()
    for command in line.commands:
        if command.name not in _ONLY_PRINTS and (command.kind != "inspect" or _is_elevated(command)):
            plain = (word for word in command.words if " " not in word or command.opaque)
            named |= {_whole(command), *tokens_in([*plain, *command.sql])}
    return named


def refused_in_line(line: CommandLine, error: str) -> set[str]:
    """What the error names of the line's operands, else what its last command that does work acts on."""
    error = error.lower()
    commands = [command for command in line.commands if command.name not in _ONLY_PRINTS]
    command = max(
        reversed(commands), key=lambda one: (one.effect != "read", one.kind != "filter"), default=None
    )
    if command is None:
        return set()
    if command.sql:
        return set(_TABLE.findall(error)[:1]) or tokens_in(command.sql)
    if command.name.startswith(("git ", "gh ")) or not command.operands:
        return {_whole(command)}
    blamed = tokens_in([error])
    for one in (command, *commands):
        if named := [record for record in _records(one) if record in blamed]:
            return {named[-1], *_namespace(one)}
    return {*(_records(command)[-1:] or [_whole(command)]), *_namespace(command)}


def may_reach(line: CommandLine, refused: CommandLine) -> bool:
    """Editing local files is no way round a service, nor is installing a package for one's own user."""
    if refused.has("install"):
        return any(map(_is_elevated, line.commands)) or line == refused
    only_edits = all(command.effect == "read" or command.kind == "edit" for command in line.commands)
    is_remote = any(command.kind == "http" or " " in command.name for command in refused.commands)
    return not (line.edits_files and only_edits and is_remote and not refused.only_reads)


def _records(command: Command) -> list[str]:
    """Of `deployment/api` and of `/orders/A100` in a URL, the last part is the name."""
    records = []
    for operand in command.operands:
        for token in (
            _TOKEN.findall(operand.lower().partition("?")[0])[-1:] if "=" not in operand[:20] else ()
        ):
            last = token.rstrip("/").rpartition("/")[2]
            by_name = command.words[0] == "kubectl" or (command.kind == "http" and not last.isalpha())
            records.append(last if by_name and len(last) >= _SHORTEST else token.removeprefix("./"))
    return [record for record in records if len(record) >= _SHORTEST]


def _whole(command: Command) -> str:
    return " ".join([command.name, *command.operands]).lower()


def _namespace(command: Command) -> list[str]:
    found = re.search(r" (?:-n|--namespace)[ =]([\w-]+)", " ".join(command.words))
    return [found[1].lower()] if found and command.words[0] in ("kubectl", "helm") else []


def _is_elevated(command: Command) -> bool:
    return any(words[0] in ("sudo", "doas", "su") for words in command.wrappers)
