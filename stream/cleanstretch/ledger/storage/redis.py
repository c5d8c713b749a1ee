"""A store in Redis.

A table or tally is a sorted set of its keys, and a hash of those values that are not empty. Every
operation is one script, so it is atomic and takes one round trip.
"""

import logging
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import ExponentialBackoff
from redis.exceptions import MasterDownError
from redis.retry import Retry

from cleanstretch.ledger.storage.redis_files import rewrite_files
from cleanstretch.ledger.storage.redis_search import COUNT_TERMS, SEARCH
from cleanstretch.ledger.storage.store import (
    END,
    FORMAT,
    Changes,
    ConflictError,
    Table,
    Tally,
    UnusableStoreError,
    Writer,
)
from cleanstretch.model.errors import CleanstretchError, InputError, NotFoundError, StorageError

_CONNECT_SECONDS = 2
_ANSWER_SECONDS = 10
_RETRIES = 3
_NOT_THE_PRIMARY = (redis.ReadOnlyError, MasterDownError)
_KEYS_PER_CALL = 1000
"""Lua can pass only so many arguments."""
_log = logging.getLogger("cleanstretch")

_READ = f"""
local function read(keys, values, source, first, last)
  local found = {{}}
  for from = first, last, {_KEYS_PER_CALL} do
    local to = math.min(from + {_KEYS_PER_CALL - 1}, last)
    for index, value in ipairs(redis.call('HMGET', values, unpack(source, from, to))) do
      found[#found + 1] = value or (redis.call('ZSCORE', keys, source[from + index - 1]) and '')
    end
  end
  return found
end
"""
_GET = _READ + "return read(KEYS[1], KEYS[2], ARGV, 1, #ARGV)"
_SCAN = f"""{_READ}
local keys = redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])
return {{keys, read(KEYS[1], KEYS[2], keys, 1, #keys)}}
"""

# ARGV is the commit's number, then steps: an action, where its table is in KEYS, a count, and that many
# arguments. Expectations come first. A full Redis refuses a script's first write or none, so the commit
# is never half done.
_COMMIT = f"""{_READ}{COUNT_TERMS}
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return 1 end
local at = 2
while ARGV[at] do
  local action, index = ARGV[at], tonumber(ARGV[at + 1])
  local keys, values = KEYS[index], KEYS[index + 1]
  local first, last = at + 3, at + 2 + tonumber(ARGV[at + 2])
  if action == 'absent' then
    for _, score in ipairs(redis.call('ZMSCORE', keys, unpack(ARGV, first, last))) do
      if score then return 0 end
    end
  elseif action == 'equal' then
    for i = first, last, 2 do
      if read(keys, values, ARGV, i, i)[1] ~= ARGV[i + 1] then return 0 end
    end
  elseif action == 'begin' then
    redis.call('SET', KEYS[1], ARGV[1], 'EX', 3600)
  elseif action == 'index' then
    count_terms(values, first, last)
  elseif action == 'delete' then
    redis.call('ZREM', keys, unpack(ARGV, first, last))
    redis.call('HDEL', values, unpack(ARGV, first, last))
  elseif action == 'add' then
    for i = first, last, 2 do
      local total = tonumber(redis.call('HGET', values, ARGV[i]) or 0) + tonumber(ARGV[i + 1])
      if total == 0 then
        redis.call('ZREM', keys, ARGV[i])
        redis.call('HDEL', values, ARGV[i])
      else
        redis.call('ZADD', keys, '0', ARGV[i])
        redis.call('HSET', values, ARGV[i], string.format('%.17g', total))
      end
    end
  else
    local members = {{}}
    for i = first, last, action == 'put' and 2 or 1 do
      members[#members + 1] = '0'
      members[#members + 1] = ARGV[i]
    end
    redis.call('ZADD', keys, unpack(members))
    redis.call(action == 'put' and 'HSET' or 'HDEL', values, unpack(ARGV, first, last))
  end
  at = last + 1
end
return 1
"""


class RedisStore:
    """Opening it raises StorageError while Redis is down, and UnusableStoreError if waiting will not help."""

    def __init__(self, url: str, prefix: str, *, read_only: bool = False) -> None:
        self._prefix = prefix
        self._writer = Writer()
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.fragment:
                raise ValueError  # A password with a bare / or #, of which a part would be shown as the host.
            self.address = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
            self._client = redis.Redis.from_url(
                url,
                socket_connect_timeout=_CONNECT_SECONDS,
                socket_timeout=_ANSWER_SECONDS,
                retry=Retry(ExponentialBackoff(cap=0.5, base=0.05), _RETRIES),
                retry_on_error=[redis.ConnectionError, redis.TimeoutError, *_NOT_THE_PRIMARY],
            )
            self._client.connection_pool.connection_class(**self._client.connection_pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            # The cause could quote the password.
            raise InputError(
                "Redis needs a URL such as redis://user:password@host:6379/0, or rediss:// for TLS, "
                "with only options that redis-py knows."
            ) from None
        scripts = map(self._client.register_script, (_GET, _SCAN, SEARCH, _COMMIT))
        self._get, self._scan, self._search, self._commit = scripts
        try:
            self._prepare(read_only)
        except CleanstretchError:
            self.close()
            raise

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        with self._reaching():
            return list(self._get(self._names(table), keys)) if keys else []

    def scan(
        self, table: Table, start: str = "", stop: str = END, *, limit: int, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        return self._range(table, start, stop, limit, reverse)

    def search(self, terms: Sequence[bytes], start: str = "", stop: str = END, *, limit: int) -> list[str]:
        keys: list[str] = []
        rest = stop.encode()
        while rest and len(keys) < limit:
            with self._reaching():
                found, rest = self._search(
                    self._names(Table.RUN_TERMS), (start, rest, limit - len(keys), *terms)
                )
            keys += map(bytes.decode, found)
        return keys

    def totals(
        self, tally: Tally, start: str = "", stop: str = END, *, limit: int | None = None
    ) -> dict[str, float]:
        return {key: float(total) for key, total in self._range(tally, start, stop, limit or -1, False)}

    def count(self, table: Table | Tally) -> int:
        with self._reaching():
            rows: Any = self._client.zcard(self._names(table)[0])
        return int(rows)

    def commit(self, changes: Changes) -> None:
        """If Redis goes down during a commit and stays down, StorageError leaves it unknown whether it was
        applied.
        """
        names = [f"{self._prefix}:writer:{self._writer.name}"]
        arguments: list[Any] = [next(self._writer.numbers)]

        def step(action: str, table: Table | Tally, items: list[Any]) -> None:
            if items:
                names.extend(self._names(table))
            for first in range(0, len(items), _KEYS_PER_CALL):
                some = items[first : first + _KEYS_PER_CALL]
                arguments.extend((action, len(names) - 1, len(some), *some))

        for table, rows in changes.expected.items():
            step("absent", table, [key for key, value in rows.items() if value is None])
            step("equal", table, [part for row in rows.items() if row[1] is not None for part in row])
        arguments.extend(("begin", 1, 0))
        for table, rows in changes.writes.items():
            if table is Table.RUN_TERMS:
                step("index", table, [part for key, terms in rows.items() for part in (key, terms or b"")])
            step("put", table, [part for row in rows.items() if row[1] for part in row])
            step("put empty", table, [key for key, value in rows.items() if value == b""])
            step("delete", table, [key for key, value in rows.items() if value is None])
        for tally, amounts in changes.additions.items():
            step("add", tally, [part for key, by in amounts.items() if by for part in (key, float(by))])
        with self._reaching():
            if not self._commit(names, arguments):
                raise ConflictError

    def mark_format(self) -> None:
        marker = f"{self._prefix}:format"
        with self._reaching():
            version: Any = self._client.get(marker)
            if int(version or 0) < FORMAT:
                self._client.set(marker, FORMAT)

    def purge(self) -> list[str]:
        with self._reaching():
            return rewrite_files(self._client, self.address)

    def close(self) -> None:
        self._client.close()

    def _names(self, table: Table | Tally) -> tuple[str, str]:
        return f"{self._prefix}:{table}:keys", f"{self._prefix}:{table}:values"

    def _range(
        self, table: Table | Tally, start: str, stop: str, limit: int, reverse: bool
    ) -> list[tuple[str, bytes]]:
        low, high = f"[{start}", f"({stop}"
        command = ("ZREVRANGEBYLEX", high, low) if reverse else ("ZRANGEBYLEX", low, high)
        with self._reaching():
            keys, values = self._scan(self._names(table), (*command, limit))
        return list(zip(map(bytes.decode, keys), values, strict=True))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, _NOT_THE_PRIMARY) or "-READONLY" in str(error):  # as Redis 6 words it
                # After a failover, only a new connection looks the primary's name up again.
                self._client.connection_pool.disconnect(inuse_connections=False)
            raise StorageError(f"{self.address} cannot be used: {str(error).rstrip('.')}.") from error

    def _prepare(self, read_only: bool) -> None:
        marker = f"{self._prefix}:format"
        with self._reaching():
            try:
                server: Any = self._client.info()
                version: Any = self._client.get(marker)
            except (redis.AuthenticationError, redis.ResponseError) as error:
                if str(error).startswith("BUSY"):
                    raise
                raise UnusableStoreError(f"{self.address} refused: {error}") from None
            except redis.ConnectionError as error:
                if isinstance(error.__context__, ssl.SSLCertVerificationError):
                    raise UnusableStoreError(
                        f"{self.address} is not trusted: {error.__context__.verify_message}. "
                        "To name its authority, add ?ssl_ca_certs=FILE to the URL."
                    ) from None
                raise
            if not read_only:
                self._require_fit(server)
            if version is None and read_only:
                raise NotFoundError(f"There is no ledger in {self.address}, under the prefix {self._prefix}.")
            if version is None:
                self._client.set(marker, FORMAT, nx=True)
            elif not version.isdigit():
                raise UnusableStoreError(
                    f"The key {marker} is some other program's. Give another --redis-prefix."
                )
            elif int(version) > FORMAT:
                raise UnusableStoreError(
                    f"The ledger in {self.address} has format {int(version)}, from a newer cleanstretch; this one "
                    f"reads up to format {FORMAT}. Upgrade cleanstretch. The ledger is untouched."
                )

    def _require_fit(self, server: dict[str, Any]) -> None:
        if [int(part) for part in str(server.get("redis_version", "7")).split(".")[:2]] < [6, 2]:
            raise UnusableStoreError(
                f"{self.address} has version {server['redis_version']}. It takes 6.2 or later."
            )
        if server.get("cluster_enabled"):
            raise UnusableStoreError(f"{self.address} is in cluster mode. The ledger needs a single primary.")
        if (eviction := server.get("maxmemory_policy", "")).startswith("allkeys"):
            raise UnusableStoreError(
                f"{self.address} would evict parts of the ledger: its maxmemory-policy is {eviction}. "
                "Set it to noeviction."
            )
        if not server.get("aof_enabled"):
            _log.warning("%s has appendonly off, so a restart can lose reviews and promotions.", self.address)
