"""The command `explain`."""

from difflib import get_close_matches
from typing import Annotated

import typer
from rich.markdown import Markdown
from rich.table import Table

from cleanstretch.cli.views.receipt_view import marked
from cleanstretch.cli.views.terminal import output
from cleanstretch.model.errors import NotFoundError
from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.explanations import explanation, summary


def explain(
    detector: Annotated[str | None, typer.Argument(help="With none, lists them all.")] = None,
) -> None:
    """Say what a detector catches, why that matters, and what to do about it."""
    detectors = built_in()
    if detector is None:
        table = Table.grid(padding=(0, 2))
        for name, kind in detectors.items():
            table.add_row(name, marked(kind.severity), summary(kind))
        output().print(table)
        return
    name = detector.lower().replace("-", "_")
    if name not in detectors:
        nearest = get_close_matches(name, detectors, 1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(detectors)}."
        raise NotFoundError(f"There is no detector {detector!r}. {hint}")
    output().print(Markdown(explanation(detectors[name])))
