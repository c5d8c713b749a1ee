"""The command `cases`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    PolicyOption,
    TokenOption,
    UrlOption,
    connect,
)
from cleanstretch.model.errors import InputError, StorageError
from cleanstretch.server.api.cases import CaseQuery, get_case


class Kind(StrEnum):
    REAL = "real"
    SCRIPTED = "scripted"
    ADVERSARIAL = "adversarial"


def cases(
    sources: Annotated[list[str], typer.Argument(metavar="RUN_OR_FINDING...", help="Ids in the ledger.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write NAME.yaml there, not to stdout."),
    ] = None,
    name: Annotated[str, typer.Option(help="By default, from the detector and the run.")] = "",
    kind: Annotated[Kind, typer.Option(case_sensitive=False)] = Kind.REAL,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    policy: PolicyOption = None,
) -> None:
    """Draft eval cases from stored runs or findings."""
    if len(sources) > 1 and (name or output is None):
        raise InputError("Several cases need --output, and cannot share a --name.")
    call = connect(data, url, token, policy)
    drafts = [call(get_case, CaseQuery(source, name, kind.value)) for source in sources]
    if output is None:
        print(drafts[0].yaml, end="")
        return
    # The name may come from a server, and must not lead out of the folder.
    files = {output / f"{Path(draft.name).name}.yaml": draft.yaml for draft in drafts}
    if taken := next((file for file in files if file.exists()), None):
        raise InputError(f"{taken} exists, and may hold your edits. Remove it, or give another --name.")
    try:
        output.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            file.write_text(text, encoding="utf-8")
            print(file)
    except OSError as error:
        raise StorageError(f"{error.filename}: {error.strerror}.") from None
