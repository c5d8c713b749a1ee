"""Where a ledger is kept: a data folder, or the URL of a Redis or a PostgreSQL."""

import importlib.util
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cleanstretch.ledger.storage.store import Database
from cleanstretch.model.errors import CleanstretchError, InputError, StorageError

LEDGER_FILE = "ledger.sqlite3"
REDIS_PREFIX = "cleanstretch"

Kind = Literal["SQLite", "Redis", "PostgreSQL"]
_SCHEMES: dict[str, Kind] = {
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
    "redis": "Redis",
    "rediss": "Redis",
    "unix": "Redis",
}
_PACKAGES = {"Redis": ("redis", "cluster"), "PostgreSQL": ("psycopg", "postgres")}
_NO_FOLDER = re.compile(
    r":/|:[^/]*@|^[a-z][\w.-]*:[0-9]{4,5}(?:/|$)|(?:^|[\s;])(?:host|dbname|password) *=", re.IGNORECASE
)
"""Matches a mistyped connection string, which must not become a folder's name, password and all."""


@dataclass(frozen=True)
class Place:
    kind: Kind
    location: str = field(repr=False)
    """It may hold a password, so never show it."""
    prefix: str = REDIS_PREFIX
    """The prefix of the keys, in Redis."""

    @classmethod
    def of(cls, text: str, prefix: str = REDIS_PREFIX) -> "Place":
        """Raises a clear error if it is no place, or if the package that reaches it is not installed."""
        scheme, slashes, rest = text.strip().partition("://")
        if slashes and (kind := _SCHEMES.get(scheme.lower())):
            package, extra = _PACKAGES[kind]
            if importlib.util.find_spec(package) is None:
                raise CleanstretchError(
                    f"A ledger in {kind} needs {package}, which is not installed. "
                    f"Install it with: pip install 'cleanstretch[{extra}]'"
                )
            return cls(kind, f"{scheme.lower()}://{rest}", prefix)
        if not text.strip() or _looks_like_url(text):
            raise InputError(
                "A ledger is kept in a folder, or at a URL that begins with postgresql://, redis:// or rediss://."
            )
        return cls("SQLite", text)

    @property
    def folder(self) -> Path | None:
        return Path(self.location) if self.kind == "SQLite" else None

    def open(self, *, read_only: bool = False) -> Database:
        """Creates what is missing, unless `read_only`. It does not upgrade the ledger: `LedgerContext` does.

        Raises StorageError while a server is away, and UnusableStoreError if waiting will not help.
        """
        if self.kind == "PostgreSQL":
            from cleanstretch.ledger.storage.postgres.store import PostgresStore

            return PostgresStore(self.location, read_only=read_only)
        if self.kind == "Redis":
            from cleanstretch.ledger.storage.redis import RedisStore

            return RedisStore(self.location, self.prefix, read_only=read_only)
        from cleanstretch.ledger.storage.sqlite import SqliteStore

        folder = Path(self.location)
        if read_only:
            require_ledger_in(folder)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"The data folder {folder} cannot be used: {error.strerror}.") from error
        return SqliteStore(folder / LEDGER_FILE, read_only=read_only)


def _looks_like_url(text: str) -> bool:
    return bool(_NO_FOLDER.search(text)) and not Path(text).is_dir()


def require_folder(folder: Path) -> None:
    if _looks_like_url(str(folder)):
        raise InputError(
            "--data takes a folder. Give a database to `serve --ledger`, and reach that with --url."
        )


def require_ledger_in(folder: Path) -> None:
    require_folder(folder)
    if not (folder / LEDGER_FILE).is_file():
        raise StorageError(f"There is no ledger in {folder}. Give the folder that `serve --data` was given.")
