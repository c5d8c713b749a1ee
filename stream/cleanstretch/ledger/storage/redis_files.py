"""Has Redis write its log and its snapshot anew, so that they hold nothing that was deleted."""

import time
from typing import Any

import redis

from cleanstretch.model.errors import StorageError

_LONGEST_SECONDS = 45
"""How long to wait for a rewrite. It is less than a command with --url waits."""
_PAUSE_SECONDS = 0.05
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


def rewrite_files(client: redis.Redis, address: str) -> list[str]:
    """Returns a sentence for each file that it cannot reach."""
    deadline = time.monotonic() + _LONGEST_SECONDS

    def when_idle() -> Any:
        while any(map((state := _info(client, "persistence")).get, _BUSY)):
            if time.monotonic() > deadline:
                raise StorageError(f"{address} is still rewriting its files. Run the erasure again after it.")
            time.sleep(_PAUSE_SECONDS)
        return state

    def run(command: str, status: str) -> None:
        when_idle()  # A rewrite that began before the deletions would keep the deleted data.
        try:
            client.execute_command(command)  # type: ignore[no-untyped-call]
        except redis.ResponseError as error:
            if "in progress" not in str(error):  # That rewrite began after the deletions, so it will do.
                raise
        if when_idle()[status] != "ok":
            raise StorageError(
                f"{command} failed in {address}. Its log says why. Then run the erasure again."
            )

    unreached = []
    try:
        if _info(client, "persistence").get("aof_enabled"):
            run("BGREWRITEAOF", "aof_last_bgrewrite_status")
        saving: Any = client.config_get("save")
        if saving.get("save") or _info(client, "persistence").get("rdb_saves"):
            run("BGSAVE", "rdb_last_bgsave_status")
    except redis.ResponseError:
        unreached.append(
            f"{address} refused BGREWRITEAOF, BGSAVE or CONFIG GET, so its files may still hold the erased data."
        )
    if _info(client, "replication").get("connected_slaves"):
        unreached.append("Redis's replicas keep files of their own: run BGREWRITEAOF on each.")
    return unreached


def _info(client: redis.Redis, section: str) -> Any:
    return client.info(section)
