"""The commands `sample` and `label`."""

from typing import Annotated, Literal

import typer
from rich.text import Text

from cleanstretch.cli.commands.ladder import moment
from cleanstretch.cli.commands.promote import OwnerOption
from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    Format,
    FormatOption,
    TokenOption,
    UrlOption,
    connect,
)
from cleanstretch.cli.views.terminal import output, plain, print_json
from cleanstretch.server.api.reviews import LabelRequest, SampleQuery, get_sample, label_run


def sample(
    agent: Annotated[str, typer.Argument(help="By default, all.")] = "",
    action: Annotated[
        str, typer.Argument(help="Draw among this action's unchecked runs, and not among the week's.")
    ] = "",
    size: Annotated[int, typer.Option(min=1, max=100, help="How many to draw.")] = 20,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Draw production runs at random. A label on one of them makes it a checked run on the ladder."""
    drawn = connect(data, url, token)(get_sample, SampleQuery(agent=agent, action=action, size=size))
    if format is Format.JSON:
        print_json(drawn)
        return
    console = output()
    for run in drawn.runs:
        labels = ", ".join(f"{one.label} by {one.owner}" for one in run.labels if one.label)
        about = f"  {run.agent}, {moment(run.start_ns)}, path {run.path}, {labels or 'not labelled'}"
        console.print(Text.assemble(plain(run.run_id, "bold"), plain(about)), soft_wrap=True)
    if drawn.runs:
        console.print(
            "Read each with `cleanstretch show RUN`, then: cleanstretch label RUN good|bad --owner YOU",
            style="dim",
            soft_wrap=True,
        )
    elif action:
        console.print("This release has no clean, unchecked run of that action whose receipt is still kept.")
    else:
        console.print("No run has closed in production this week.")


def label(
    run: Annotated[str, typer.Argument(help="A run's id.")],
    verdict: Annotated[Literal["good", "bad"], typer.Argument(case_sensitive=False)],
    note: Annotated[str, typer.Option(help="What you saw.")] = "",
    owner: OwnerOption = "",
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Record what you think of a run. It counts on the ladder only if `sample` or the Review page drew the run."""
    given = connect(data, url, token)(label_run, LabelRequest(run, verdict, note, owner=owner))
    if format is Format.JSON:
        print_json(given)
    else:
        output().print(plain(f"{given.owner} labelled {given.run_id} {given.label}."), soft_wrap=True)
