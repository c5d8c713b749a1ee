"""What `serve` and `check` need in order to grade in several processes."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

_MOST = 16
"""The most workers by default. Beyond this, the process that feeds them is the bottleneck."""
_BYTES_EACH = 384 << 20
_PR_SET_PDEATHSIG = 1


def usual_count(root: Path = Path("/")) -> int:
    """One for each core that this process may use, as far as its container's CPU and memory limits allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    most: float = min(cores, _MOST)
    for group in _control_groups(root):
        for numbers in (_read(group, "cpu.max"), _read(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")):
            if numbers:
                most = min(most, numbers[0] / numbers[1] + 0.5)
        memory = _read(group, "memory.max") + _read(group, "memory.limit_in_bytes")
        most = min(most, min(memory, default=inf) / _BYTES_EACH)
    return max(int(most), 1)


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups, of either version, with those above them, whose limits also bind."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            path = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / each for each in (path, *path.parents))


def _read(folder: Path, *names: str) -> list[int]:
    """The numbers in these cgroup files. Empty if there is no limit, which is written as `max` or -1."""
    try:
        words = [word for name in names for word in (folder / name).read_text().split()]
    except OSError:
        return []
    return list(map(int, words)) if all(map(str.isdecimal, words)) else []


def follow_parent(parent: int) -> None:
    """For a child process: it leaves the terminal's signals to its parent, and on Linux is killed when that dies.

    It must also end when its connection to the parent does, which is all that other systems offer.
    """
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
