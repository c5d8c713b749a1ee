"""The command `review`."""

from typing import Annotated

import typer
from rich.text import Text

from cleanstretch.cli.commands.ladder import moment, print_decision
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
from cleanstretch.model.errors import InputError
from cleanstretch.model.plurals import counted
from cleanstretch.server.api.reviews import (
    CrossingQuery,
    Crossings,
    ReviewRequest,
    list_crossings,
    review_findings,
)

_DECISIONS_SHOWN = 10


def review(
    findings: Annotated[list[str] | None, typer.Argument(help="The ids of findings.")] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="It is real. The break stands.")] = False,
    dismiss: Annotated[
        bool, typer.Option("--dismiss", help="A false alarm. The stretch is restored.")
    ] = False,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    owner: OwnerOption = "",
    run: Annotated[str, typer.Option(help="Review this run's unreviewed lines and faults.")] = "",
    every: Annotated[
        bool, typer.Option("--all", help="Review every crossing that these options would list.")
    ] = False,
    agent: str = "",
    environment: str = "",
    detector: str = "",
    limit: Annotated[int, typer.Option(min=1, max=1000, help="For the list.")] = 50,
    cursor: Annotated[str, typer.Option(help="Where the last page of the list ended.")] = "",
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """List the unreviewed crossings, or confirm or dismiss findings."""
    call = connect(data, url, token)
    if not (confirm or dismiss or findings or run or every or reason):
        page = call(list_crossings, CrossingQuery(agent, environment, detector, limit, cursor))
        print_json(page) if format is Format.JSON else _print_crossings(page)
        return
    if confirm == dismiss:
        raise InputError("Give either --confirm or --dismiss.")
    request = ReviewRequest(
        "confirmed" if confirm else "dismissed",
        reason,
        owner,
        findings or [],
        run,
        every,
        agent,
        environment,
        detector,
    )
    reviewed = call(review_findings, request)
    if format is Format.JSON:
        print_json(reviewed)
        return
    console = output()
    for decision in reviewed.decisions[:_DECISIONS_SHOWN]:
        print_decision(console, decision)
    console.print(f"{request.decision.capitalize()} {counted(len(reviewed.decisions), 'finding')}.")


def _print_crossings(page: Crossings) -> None:
    console = output()
    for raised in page.crossings:
        finding = raised.finding
        where = plain(f"  {raised.agent} in {raised.environment}, {moment(raised.raised_at)}")
        console.print(
            Text.assemble((finding.id, "bold"), "  ", plain(finding.detector, "red"), where), soft_wrap=True
        )
        console.print(plain(f"  {finding.message}"), soft_wrap=True)
        console.print(plain(f"  run {raised.run_id}\n", "dim", lines=True), soft_wrap=True)
    console.print(f"{counted(page.total, 'unreviewed crossing')}.")
    if page.next:
        console.print(plain(f"There are more: add --cursor {page.next}", "dim"), soft_wrap=True)
    if page.crossings:
        console.print(
            'To decide: cleanstretch review ID --confirm|--dismiss --owner YOU --reason "..."', style="dim"
        )
