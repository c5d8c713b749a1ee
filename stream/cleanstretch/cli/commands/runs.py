"""The commands `runs` and `show`."""

from typing import Annotated

import typer

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    Format,
    FormatOption,
    TokenOption,
    UrlOption,
    connect,
    require_redaction_key,
)
from cleanstretch.cli.options.run_filters import with_run_filters
from cleanstretch.cli.views.receipt_view import headline, print_receipt, started
from cleanstretch.cli.views.terminal import errors, output, plain, print_json
from cleanstretch.model.errors import InputError
from cleanstretch.server.api.export import export_runs
from cleanstretch.server.api.runs import RunId, RunQuery, get_run, list_runs
from cleanstretch_detectors.values import clip

_REQUEST_CHARACTERS = 70


@with_run_filters
def runs(
    query: RunQuery,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    cursor: Annotated[str, typer.Option(help="Where the last page ended.")] = "",
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """List closed runs, newest first."""
    query.limit, query.cursor = limit, cursor
    page = connect(data, url, token)(list_runs if format is Format.JSON else export_runs, query)
    if format is Format.JSON:
        print_json(page)
        return
    console = output()
    if not page.runs:
        console.print("No closed run matches.")
        if not url and (query.q or query.tenant or query.conversation):
            try:
                require_redaction_key(data)
            except InputError as doubt:
                errors().print(plain(str(doubt), "dim"))
    else:
        # Two lines a run and no columns, so that an id is never cut or wrapped, and can be copied.
        for run in page.runs:
            console.print(headline(run), soft_wrap=True)
            detectors = ", ".join(dict.fromkeys(finding.detector for finding in run.findings))
            calls = f"{len(run.steps)} call{'' if len(run.steps) == 1 else 's'}"
            about = f"  {started(run)} UTC, {run.tenant and f'tenant {run.tenant}, '}{calls}"
            request = clip(" ".join(run.request.split()), _REQUEST_CHARACTERS)
            line = plain(f"{about}{detectors and ': '}{detectors}") + plain(request and f"  {request}", "dim")
            console.print(line, soft_wrap=True)
    if page.next:
        console.print(f"There are more: add --cursor {page.next}", style="dim", soft_wrap=True)


def show(
    run: Annotated[str, typer.Argument(help="A run's id, or its trace's.")],
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show one run's receipt: its calls, its findings and its verdicts."""
    receipt = connect(data, url, token)(get_run, RunId(run))
    if format is Format.JSON:
        print_json(receipt)
    else:
        print_receipt(output(), receipt, whole=True)
