"""Copying a ledger to another place, with its redaction key. The source is only read."""

import fcntl
import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from cleanstretch.ledger.context import KEY_FILE, SERVER_LOCK_FILE, keep_key
from cleanstretch.ledger.migrations.copying import Copy, Progress, require_room, require_whole
from cleanstretch.ledger.storage import Database
from cleanstretch.ledger.storage.places import LEDGER_FILE, Place
from cleanstretch.ledger.tables.server_lease import is_served
from cleanstretch.ledger.tables.settings import Setting, fingerprint_of, read_settings
from cleanstretch.model.errors import NotFoundError, RefusedError


class Relocated(NamedTuple):
    source: str
    target: str
    """The target's address. Neither it nor the source's has a password."""
    rows: int
    resumed: bool
    with_key: bool
    """Whether the target keeps the redaction key. If not, its servers must be given it."""


class _Key(NamedTuple):
    kept: bytes | None
    fingerprint: bytes | None


def relocate(
    source: Place,
    target: Place,
    given_key: str | None,
    stage: Callable[[str], AbstractContextManager[Progress]],
) -> Relocated:
    """An earlier format is copied as it is, and upgraded when the target is first opened."""
    with ExitStack() as stack:
        if source.folder:
            stack.enter_context(_unserved(source.folder))
        original = stack.enter_context(closing(source.open(read_only=True)))
        require_whole(original)
        if is_served(original):
            raise RefusedError(f"A server is using {original.address}. Stop it first.")
        key = _key_of(source, original, given_key)
        if (
            target.folder
            and (target.folder / KEY_FILE).exists()
            and not (target.folder / LEDGER_FILE).exists()
        ):
            raise RefusedError(f"{target.folder} already holds a redaction key. Name an empty place.")
        if (existing := _existing(target)) is not None:
            with closing(existing):
                require_room(existing, _name_of(source, original))
        new = stack.enter_context(closing(target.open()))
        copy = Copy(original, new, _name_of(source, original))
        with stage("Copying") as progress:
            copy.write(progress)
        # Opened again, so that nothing is answered from what was read before.
        with closing(source.open(read_only=True)) as again, stage("Verifying") as progress:
            rows = copy.verify(again, progress)
        if target.folder:
            _leave_key(target.folder / KEY_FILE, key.kept)
        rows_kept = _Key(None, None) if target.folder else key
        copy.finish({Setting.REDACTION_KEY: rows_kept.kept, Setting.KEY_FINGERPRINT: rows_kept.fingerprint})
        return Relocated(original.address, new.address, rows, copy.resumed, key.kept is not None)


def _name_of(place: Place, store: Database) -> bytes:
    name = str(place.folder.resolve()) if place.folder else f"{store.address} {place.prefix}"
    return hashlib.sha256(name.encode(errors="surrogateescape")).digest()


def _existing(place: Place) -> Database | None:
    """Read only, since opening a ledger of an earlier format to write would add tables to it."""
    if place.folder and not (place.folder / LEDGER_FILE).is_file():
        return None
    try:
        return place.open(read_only=True)
    except NotFoundError:
        return None


@contextmanager
def _unserved(folder: Path) -> Iterator[None]:
    """Locks the folder, so that no server can start on it meanwhile."""
    with ExitStack() as stack:
        if (folder / SERVER_LOCK_FILE).is_file():
            try:
                fcntl.flock(
                    stack.enter_context((folder / SERVER_LOCK_FILE).open()), fcntl.LOCK_SH | fcntl.LOCK_NB
                )
            except BlockingIOError:
                raise RefusedError(
                    f"A server is using {folder}. Stop it first, or migrate a `backup`."
                ) from None
        yield


def _key_of(place: Place, store: Database, given: str | None) -> _Key:
    """A key that is given is never stored."""
    key = _Key(*read_settings(store, Setting.REDACTION_KEY, Setting.KEY_FINGERPRINT))
    if place.folder and (place.folder / KEY_FILE).exists():
        kept = (place.folder / KEY_FILE).read_text().strip().encode()
        key = _Key(kept, fingerprint_of(kept))
    if not given:
        return key
    fingerprint = fingerprint_of(given.encode(errors="surrogateescape"))
    if key.fingerprint not in (None, fingerprint):
        stale = (
            f" If its server is given this one, move {KEY_FILE} out of the folder." if place.folder else ""
        )
        raise RefusedError(
            f"{store.address} is kept under another redaction key than the one given. Leave that out.{stale}"
        )
    return _Key(None, fingerprint)


def _leave_key(path: Path, key: bytes | None) -> None:
    if key:
        keep_key(path, key.decode())
    else:
        path.unlink(missing_ok=True)  # A server that was refused by the unfinished copy may have made one.
