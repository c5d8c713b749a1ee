"""The command `report`."""

from enum import StrEnum
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import DEFAULT_DATA, DataOption, TokenOption, UrlOption, connect
from cleanstretch.cli.views.report_view import markdown, print_report
from cleanstretch.cli.views.terminal import output, print_json
from cleanstretch.evals.report.scope import ReportQuery
from cleanstretch.server.api.report import get_report


class ReportFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def report(
    agent: Annotated[str, typer.Option(help="Only this agent's runs.")] = "",
    environment: Annotated[str, typer.Option(help="Only runs in this environment.")] = "",
    since: Annotated[str, typer.Option(help="The first day in UTC, or a length such as 30d.")] = "",
    until: Annotated[str, typer.Option(help="The last day in UTC.")] = "",
    release: Annotated[str, typer.Option(help="Only this release's runs.")] = "",
    against: Annotated[
        str, typer.Option(help="A release to compare with --release, or with the latest.")
    ] = "",
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: Annotated[ReportFormat, typer.Option("--format", case_sensitive=False)] = ReportFormat.TEXT,
) -> None:
    """Say what went wrong most and what changed: in the last 7 days, or from one release to another."""
    made = connect(data, url, token)(
        get_report, ReportQuery(agent, environment, since, until, release, against)
    )
    if format is ReportFormat.JSON:
        print_json(made)
    elif format is ReportFormat.MARKDOWN:
        print("\n".join(markdown(made, url and url.rstrip("/"))))
    else:
        print_report(output(), made)
