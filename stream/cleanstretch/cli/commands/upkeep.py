"""The commands `erase`, `export` and `backup`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from cleanstretch.cli.commands.promote import OwnerOption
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
from cleanstretch.cli.views.terminal import errors, escaped, print_json
from cleanstretch.ledger.retention.backup import back_up
from cleanstretch.ledger.tables.erasures import SubjectKind
from cleanstretch.model.errors import InputError
from cleanstretch.server.api.erasure import EraseRequest, EraseStep, Nothing, erase_runs, list_erasures
from cleanstretch.server.api.export import export_runs
from cleanstretch.server.api.runs import RunQuery
from cleanstretch.server.web.wording import counted

_RUNS_SHOWN = 20


def erase(
    tenant: Annotated[str | None, typer.Option(help="Erase the runs of this tenant.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Erase the runs of this conversation.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Erase them. Without it, they are listed.")] = False,
    mentions: Annotated[
        bool, typer.Option(help="Also erase runs that hold the tenant's name as a word, wherever it stands.")
    ] = True,
    owner: OwnerOption = "",
    reason: Annotated[str, typer.Option(help="For the record, such as the request's ticket.")] = "",
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Erase all that a tenant's or a conversation's runs said. Their evidence stays."""
    if bool(tenant) == bool(conversation):
        raise InputError("Give either --tenant or --conversation.")
    kind: SubjectKind = "tenant" if tenant else "conversation"
    request = EraseRequest(kind, tenant or conversation or "", apply, owner, reason, mentions=mentions)
    if not url:
        require_redaction_key(data)
    call = connect(data, url, token)
    total = EraseStep(next="")
    with errors().status("Erasing" if apply else "Searching"):
        while total.next is not None:
            request.cursor = total.next
            total.add(call(erase_runs, request))
    if format is Format.JSON:
        print_json({"applied": apply} | {key: value for key, value in asdict(total).items() if key != "next"})
        return
    for run_id in total.runs[:_RUNS_SHOWN]:
        print(escaped(run_id))
    if len(total.runs) > _RUNS_SHOWN:
        print(f"and {len(total.runs) - _RUNS_SHOWN:,} more, which --format json lists")
    found = f"{counted(len(total.runs), 'run')} in {counted(total.traces, 'trace')}"
    if not total.traces:
        print(f"No stored run is of this {kind}.")
    elif apply:
        print(f"Erased {found}. Backups, exports and Kafka topics keep their own copies.")
    else:
        print(
            f"This would erase {found}, for good: add --apply. A SQLite ledger is then rewritten, and takes "
            "no spans meanwhile."
        )
    for line in _caveats(total, applied=apply):
        print(escaped(line))


def _caveats(total: EraseStep, *, applied: bool) -> Iterator[str]:
    if total.mentioning:
        advice = "" if applied else " If it is also an ordinary word, --no-mentions keeps such runs."
        yield f"In {total.mentioning:,} of them the name is only mentioned, under no tenant's key.{advice}"
    if total.similar:
        kept = counted(total.similar, "run")
        yield f"Kept: {kept} with the value in a longer name, or where it may mean something else."
    for agent, runs in sorted(total.unattributed.items()):
        yield (
            f"Could not tell whose: {counted(runs, 'run')} of {agent}, with no tenant in what was stored. "
            "Erase by --conversation, and give the agent a `tenant` in the policy for later runs."
        )
    yield from total.unreached


def erasures(
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """List the erasures on record."""
    listed = connect(data, url, token)(list_erasures, Nothing())
    if format is Format.JSON:
        print_json(listed)
        return
    for one in listed.erasures:
        when = datetime.fromtimestamp(one.at // 10**9, UTC)
        line = f"{when:%Y-%m-%d %H:%M} UTC  {one.kind} {one.fingerprint}  {counted(one.runs, 'run')}  by {one.owner}"
        unfinished = "" if one.finished else "  (cut short: run it again)"
        print(escaped(f"{line}{one.reason and ': '}{one.reason}{unfinished}"))
    if not listed.erasures:
        print("Nothing has been erased.")


@with_run_filters
def export(
    query: RunQuery,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Print the whole receipts of closed runs as JSON Lines, newest first."""
    call = connect(data, url, token)
    while True:
        page = call(export_runs, query)
        for receipt in page.runs:
            print_json(receipt)
        if page.next is None:
            return
        query.cursor = page.next


def backup(
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that does not exist yet.")],
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Copy a ledger and its redaction key, also while it is being served."""
    with_key = back_up(data, destination)
    print(f"Backed up to {destination}. To restore it, serve that folder, or a copy, with --data.")
    if not with_key:
        print(f"{data} holds no redaction key, so keep the one that its server is given.")
