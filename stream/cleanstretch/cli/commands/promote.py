"""The commands `promote` and `carry`."""

from enum import StrEnum
from typing import Annotated

import typer

from cleanstretch.cli.commands.ladder import ReleaseOption, print_decision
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
from cleanstretch.server.api.ladder import CarryOver, Promotion, carry_evidence, promote_action


class RungName(StrEnum):
    SUGGEST = "suggest"
    APPROVE = "approve"
    NOTIFY = "notify"
    AUTONOMOUS = "autonomous"


OwnerOption = Annotated[
    str, typer.Option(envvar="CLEANSTRETCH_OWNER", help="Who decides. A named token's name replaces it.")
]
_Reason = Annotated[str, typer.Option(help="Why, for the record.")]
_Override = Annotated[
    bool,
    typer.Option("--override", help="Go ahead without the evidence. What was missing goes on the record."),
]


def promote(
    agent: str,
    action: Annotated[str, typer.Argument(help="A tool, or tool/split.")],
    reason: _Reason,
    rollback: Annotated[str, typer.Option(help="How a promotion would be undone.")] = "",
    owner: OwnerOption = "",
    to: Annotated[
        RungName | None,
        typer.Option(
            case_sensitive=False,
            help="By default the next rung. A lower one records a demotion, the present one a decision to keep it.",
        ),
    ] = None,
    release: ReleaseOption = "",
    override: _Override = False,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Record that an action moves up a rung, and print the policy edit. Refuses while its bar is unmet."""
    request = Promotion(agent, action, reason, rollback, owner, to.value if to else None, release, override)
    answer = connect(data, url, token)(promote_action, request)
    if format is Format.JSON:
        print_json(answer)
        return
    console = output()
    print_decision(console, answer.decision)
    if answer.policy_edit:
        console.print(
            "\nThe rung changes when the policy does. Set these keys in its file, and a server notices by itself:\n"
        )
        console.print(plain(answer.policy_edit.rstrip(), lines=True), soft_wrap=True)


def carry(
    agent: str,
    source: Annotated[str, typer.Option("--from", help="The release that earned the evidence.")],
    target: Annotated[str, typer.Option("--to", help="The release that it should also count for.")],
    reason: _Reason,
    owner: OwnerOption = "",
    override: _Override = False,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Carry an agent's production evidence over to a release that has passed its evals."""
    request = CarryOver(agent, source, target, reason, owner, override)
    decision = connect(data, url, token)(carry_evidence, request)
    if format is Format.JSON:
        print_json(decision)
    else:
        print_decision(output(), decision)
