"""What a shell command line does, as far as its text says."""

from typing import Literal, NamedTuple

Effect = Literal["read", "write", "irreversible"]
EFFECTS: tuple[Effect, ...] = ("read", "write", "irreversible")
"""From least to most harmful."""

Kind = Literal["", "test", "lint", "build", "install", "edit", "sleep", "http", "filter", "search", "inspect"]
"""`edit` changes local files. `filter` prints only what it is given. `search` walks many files.
`inspect` looks at the session or at a file's attributes, and not at data."""


class Command(NamedTuple):
    """One program that a line runs. A redirection into a file is a command of its own, named `>`."""

    name: str
    """The program with its subcommand, such as `git push`."""
    words: tuple[str, ...]
    """The program and its arguments, unquoted, without wrappers such as `sudo`."""
    effect: Effect = "write"
    action: str = ""
    """Its part of a name on the ladder, such as `git-push`. Empty for a command that is not known."""
    verbs: frozenset[str] = frozenset()
    """English verbs that announce it."""
    kind: Kind = ""
    guessed: bool = False
    """It counts as a write only because it is not known to be a read."""
    opaque: bool = False
    """It may do more than its verbs say, as a script, a POST or an UPDATE may."""
    operands: tuple[str, ...] = ()
    """The arguments after `name` that are neither options nor their values."""
    answers: frozenset[int] = frozenset()
    """Exit codes that are an answer and no failure, such as 1 for `grep`."""
    decides: bool = True
    """Its failure would be the line's. Not so before `;`, `|` or `||`."""
    wrappers: tuple[tuple[str, ...], ...] = ()
    """The commands that it runs under, outermost first, each with all its words."""
    sql: tuple[str, ...] = ()
    dialect: str = ""


class CommandLine(NamedTuple):
    commands: tuple[Command, ...]
    """In the order in which they are written."""
    unparsed: str = ""
    """The text, if it could not be parsed in full. One guessed command then stands for what was missed."""

    @property
    def effect(self) -> Effect:
        return max((command.effect for command in self.commands), key=EFFECTS.index, default="read")

    @property
    def verbs(self) -> frozenset[str]:
        return frozenset().union(*(command.verbs for command in self.commands))

    @property
    def only_reads(self) -> bool:
        """Running tests or a linter counts as reading."""
        return all(command.effect == "read" for command in self.commands)

    @property
    def understood(self) -> bool:
        return not any(command.guessed for command in self.commands)

    @property
    def runs_tests(self) -> bool:
        return self.has("test")

    @property
    def builds(self) -> bool:
        return self.has("build")

    @property
    def sleeps(self) -> bool:
        return self.has("sleep")

    @property
    def edits_files(self) -> bool:
        return self.has("edit")

    def has(self, *kinds: Kind) -> bool:
        return any(command.kind in kinds for command in self.commands)
