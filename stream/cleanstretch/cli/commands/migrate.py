"""The command `migrate`."""

from typing import Annotated

import typer

from cleanstretch.cli.options.connection import Format, FormatOption, RedactionKeyOption
from cleanstretch.cli.options.server import RedisPrefix
from cleanstretch.cli.views.terminal import escaped, print_json, progress_bar
from cleanstretch.ledger.relocation import relocate
from cleanstretch.ledger.storage.places import REDIS_PREFIX, Place
from cleanstretch.model.errors import StorageError
from cleanstretch.model.plurals import counted

_PLACE = "A data folder, or a postgresql:// or redis:// URL."


def migrate(
    source: Annotated[str, typer.Option("--from", envvar="CLEANSTRETCH_FROM", metavar="PLACE", help=_PLACE)],
    target: Annotated[
        str, typer.Option("--to", envvar="CLEANSTRETCH_TO", metavar="PLACE", help="Another, with no ledger.")
    ],
    redis_prefix: RedisPrefix = REDIS_PREFIX,
    redaction_key: RedactionKeyOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Copy a ledger to another place, and verify it. Stop its servers first. If cut short, run it again."""
    places = Place.of(source, redis_prefix), Place.of(target, redis_prefix)
    try:
        done = relocate(*places, redaction_key, progress_bar)
    except OSError as error:
        raise StorageError(f"{error.filename} cannot be used: {error.strerror}.") from error
    if format is Format.JSON:
        print_json(done._asdict())
        return
    verb = "Finished copying" if done.resumed else "Copied"
    print(escaped(f"{verb} {done.source} to {done.target}, and verified {counted(done.rows, 'row')}."))
    print(f"The source is unchanged. Serve the copy with {'--data' if places[1].folder else '--ledger'}.")
    if done.with_key:
        print("The copy keeps the source's redaction key, so it needs no --redaction-key.")
    else:
        print("The copy keeps no redaction key. Give it the --redaction-key that the source was served with.")
