"""Copying a data folder while it is in use."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from cleanstretch.ledger.context import KEY_FILE
from cleanstretch.ledger.storage.places import LEDGER_FILE, require_ledger_in
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.model.errors import RefusedError, StorageError


def back_up(folder: Path, destination: Path) -> bool:
    """The destination appears whole or not at all. Returns whether the folder had a redaction key to copy."""
    require_ledger_in(folder)
    if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
        raise RefusedError(
            f"{destination} already exists. A backup never replaces anything: name a new folder."
        )
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{destination.name}.", dir=destination.parent) as scratch:
            draft = Path(scratch, "data")
            draft.mkdir(mode=0o700)
            with closing(SqliteStore(folder / LEDGER_FILE)) as store:
                store.copy_to(draft / LEDGER_FILE)
            if with_key := (folder / KEY_FILE).exists():
                shutil.copy(folder / KEY_FILE, draft)
            for written in (*draft.iterdir(), draft):
                _sync(written)
            draft.replace(destination)
        _sync(destination.parent)
    except OSError as error:
        raise StorageError(f"The backup to {destination} failed: {error.strerror}.") from error
    return with_key


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
