"""The command `hold`."""

from typing import Annotated

import typer

from cleanstretch.cli.commands.ladder import hold_in_words, print_decision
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
from cleanstretch.server.api.holds import HoldRequest, change_hold


def hold(
    agent: str,
    reason: Annotated[str, typer.Option(help="Why, for the record.")],
    action: Annotated[str, typer.Argument(help="A tool, or tool/split. By default, all of them.")] = "",
    owner: OwnerOption = "",
    lift: Annotated[bool, typer.Option("--lift", help="End the hold, also one by a crossing.")] = False,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Hold an action, or all of an agent's, at approve. Guards that follow the server ask within seconds."""
    answer = connect(data, url, token)(change_hold, HoldRequest(agent, reason, action, owner, lift))
    if format is Format.JSON:
        print_json(answer)
        return
    console = output()
    print_decision(console, answer.decision)
    for other in answer.holds:
        if other.action != answer.decision.action:
            console.print(
                plain(f"{'Still' if lift else 'Also'} held: {hold_in_words(other)}"), soft_wrap=True
            )
