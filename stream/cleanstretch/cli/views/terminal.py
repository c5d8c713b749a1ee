"""Writing to a terminal. Text from a trace goes through `plain`, so it cannot move the cursor or set a style."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 120


def output() -> Console:
    return Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH
    )


def errors() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def escaped(text: str, *, lines: bool = False) -> str:
    """Control characters as escapes. With `lines`, line breaks stay."""
    return _CONTROL.sub(lambda found: "\n" if lines and found[0] == "\n" else repr(found[0])[1:-1], text)


def plain(text: str, style: str = "", *, lines: bool = False) -> Text:
    return Text(escaped(text, lines=lines), style)


def print_json(value: Any) -> None:
    """One line of JSON."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of bytes done and total. The bar shows on a terminal, and only for long input."""
    from rich.progress import Progress

    console = errors()
    progress = Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=sys.stdout.isatty()
    )
    task = progress.add_task(description, total=None)

    def advance(done: int, total: int) -> None:
        progress.update(task, completed=done, total=total or None)
        if not progress.live.is_started and (progress.tasks[0].elapsed or 0) > 0.5:
            progress.start()

    try:
        yield advance
    finally:
        if progress.live.is_started:
            progress.stop()
