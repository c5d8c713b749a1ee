"""Splits a command line into simple commands, with tree-sitter's grammar for bash."""

import re

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from cleanstretch_detectors.limits import SHELL_CHARACTERS, SHELL_COMMANDS, SHELL_DEPTH

_BASH = Language(tree_sitter_bash.language())
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
_NO_FILE = re.compile(r"/dev/(?:null|stdout|stderr|tty|fd/\d+)|-")
_SEQUENCES = frozenset({"program", "compound_statement", "subshell", "do_group", "else_clause"})
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_MOST_BARS = 3 * SHELL_COMMANDS
"""The parser takes quadratic time to recover from an error in a pipeline."""
REDIRECTION = ">"


class Simple(Struct):
    words: list[str]
    decides: bool
    stdin: str | None = None
    """Its input, where the line spells that out."""


class _TooDeepError(Exception):
    pass


def parse(text: str) -> tuple[list[Simple], bool]:
    """The commands, and whether that is all of them."""
    if len(text) > SHELL_CHARACTERS or text.count("|") > _MOST_BARS:
        return [], False
    root = Parser(_BASH).parse(text.encode(errors="replace")).root_node
    walk = _Walk()
    try:
        walk.visit(root, True, 0)
    except _TooDeepError:
        return walk.found, False
    return walk.found, not root.has_error


def is_file(destination: str) -> bool:
    return not _NO_FILE.fullmatch(destination)


class _Walk:
    def __init__(self) -> None:
        self.found: list[Simple] = []
        self._last: Simple | None = None
        """The command that a redirection which follows belongs to."""

    def visit(self, node: Node, decides: bool, depth: int) -> None:
        if depth > SHELL_DEPTH:
            raise _TooDeepError
        kind, depth = node.type, depth + 1
        if kind == "command":
            self._command(node, decides, depth)
        elif kind == "list":
            self._list(node, decides, depth)
        elif kind == "pipeline":
            self._pipeline(node, decides, depth)
        elif kind == "file_redirect":
            self._file_redirect(node, decides, depth)
        elif kind in ("heredoc_redirect", "herestring_redirect"):
            self._input(node, decides, depth)
        elif kind in _SEQUENCES:
            statements = [child for child in node.named_children if child.type != "comment"]
            for child in statements:
                self.visit(child, decides and child is statements[-1], depth)
        else:
            outer = self._last
            for child in node.named_children:
                self.visit(child, decides and kind not in _SUBSTITUTIONS, depth)
            if kind == "test_command":
                self._add(Simple(["test"], decides))
            elif kind in _SUBSTITUTIONS:
                self._last = outer

    def _add(self, command: Simple) -> None:
        self.found.append(command)
        self._last = command

    def _command(self, node: Node, decides: bool, depth: int) -> None:
        words, redirects = [], []
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                redirects.append(child)
                continue
            if child.named_child_count:
                self.visit(child, False, depth)
            if child.type != "variable_assignment":
                words.append(_unquoted(child))
        self._add(Simple(words, decides))
        for redirect in redirects:
            self.visit(redirect, decides, depth)

    def _list(self, node: Node, decides: bool, depth: int) -> None:
        """A chain nests to the left, one level for each link."""
        links = []
        while node.type == "list":
            left, *rest = node.children
            links += [(child, decides) for child in reversed(rest) if child.is_named]
            node, decides = left, decides and not any(child.type == "||" for child in rest)
        for link, link_decides in [(node, decides), *reversed(links)]:
            self.visit(link, link_decides, depth)

    def _pipeline(self, node: Node, decides: bool, depth: int) -> None:
        stages = node.named_children
        # After a here-document, the grammar starts the pipeline at the bar.
        feeder = None if node.children[0].is_named else self._last
        for stage in stages:
            if feeder:
                feeder.decides = False
            self._last = None
            self.visit(stage, decides, depth)
            if feeder and self._last and self._last.stdin is None:
                self._last.stdin = _printed(feeder)
            feeder = self._last

    def _file_redirect(self, node: Node, decides: bool, depth: int) -> None:
        targets = node.children_by_field_name("destination")
        for target in targets:
            self.visit(target, False, depth)
        if not targets:
            return
        # The grammar takes the arguments that follow a redirection for more destinations.
        if self._last:
            self._last.words += map(_unquoted, targets[1:])
        operator = next((child.type for child in node.children if not child.is_named), "")
        path = _unquoted(targets[0])
        copies_descriptor = operator == ">&" and path.isdecimal()
        if (
            ">" in operator
            and is_file(path)
            and not copies_descriptor
            and targets[0].type not in _SUBSTITUTIONS
        ):
            self.found.append(Simple([REDIRECTION, path], decides))

    def _input(self, node: Node, decides: bool, depth: int) -> None:
        children = node.named_children
        if reader := self._last:
            body = [one for one in children if one.type == "heredoc_body" or node.type != "heredoc_redirect"]
            reader.stdin = "".join(map(_unquoted, body))
            reader.words += map(_unquoted, node.children_by_field_name("argument"))
        for child in children:
            self.visit(child, decides, depth)


def _printed(command: Simple) -> str | None:
    if command.words[:1] in (["echo"], ["printf"]):
        return " ".join(word for word in command.words[1:] if word not in ("-e", "-n"))
    return command.stdin if command.words == ["cat"] else None


def _unquoted(node: Node) -> str:
    """Expansions stay as they are written."""
    kind = node.type
    if kind in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    text = (node.text or b"").decode(errors="replace")
    if kind == "word":
        return _ESCAPE.sub(r"\1", text) if "\\" in text else text
    if kind == "raw_string":
        return text[1:-1]
    if kind == "string":
        return _QUOTED_ESCAPE.sub(r"\1", text[1:-1])
    if kind == "ansi_c_string":
        return text[2:-1].replace("\\n", "\n").replace("\\'", "'")
    return text
