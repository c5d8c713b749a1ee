"""Forked processes that work ahead of a loop over recorded runs, which still sees everything in order."""

import os
import pickle
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cleanstretch.grading.processes import follow_parent, usual_count
from cleanstretch.model.errors import CleanstretchError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")

HERE = -1
"""A job number that means the calling process."""
_ALONE_WEIGHT = 2000
"""Less work than this is not worth forking for."""
_MESSAGE_WEIGHT = 500
_MESSAGES_AHEAD = 8


class Task(NamedTuple):
    item: Any
    weight: int
    """The task's size, roughly in spans."""
    affinity: int | None = None
    """Tasks with the same affinity go to the same job."""


class _Job:
    def __init__(self, number: int, pid: int, connection: "Connection[Any, Any]") -> None:
        self.number, self.pid, self.connection = number, pid, connection
        self.unsent: list[Any] = []
        self.unsent_weight = self.weight = self.sent = 0
        self.results: deque[Any] = deque()

    def send(self) -> None:
        if self.unsent:
            self.connection.send_bytes(pickle.dumps(self.unsent, pickle.HIGHEST_PROTOCOL))
            self.sent += len(self.unsent)
            self.unsent, self.unsent_weight = [], 0

    def next_result(self) -> Any:
        if not self.results:
            self.results += self.connection.recv()
        self.sent -= 1
        return self.results.popleft()


class Jobs:
    def __init__(self, work: Callable[[Any], object], count: int | None) -> None:
        """With no `count`, there is a job for each core once the work has proved large. Jobs inherit `work`."""
        self._work, self._count = work, count
        self._alone_for = 0 if count else _ALONE_WEIGHT
        self._jobs: list[_Job] = []

    def ahead(self, items: Iterable[T], task_of: Callable[[T], Task]) -> Iterator[tuple[T, int, Any]]:
        """Each item in order, with the job that had it and the result.

        With HERE and no result, the caller does the work: there are no jobs, or the work raised an error.
        """
        rest = iter(items)
        for item in rest:
            if self._started(task_of(item).weight):
                break
            yield item, HERE, None
        else:
            return
        window: deque[tuple[T, _Job, int]] = deque()
        try:
            yield from self._spread(chain([item], rest), task_of, window)
        except (EOFError, ConnectionError):
            raise CleanstretchError(
                "A job was killed, perhaps for want of memory. Try fewer --jobs."
            ) from None

    def close(self) -> None:
        for job in self._jobs:
            job.connection.close()
            os.kill(job.pid, signal.SIGKILL)
        while self._jobs:
            os.waitpid(self._jobs.pop().pid, 0)

    def _spread(
        self, items: Iterator[T], task_of: Callable[[T], Task], window: deque[tuple[T, _Job, int]]
    ) -> Iterator[tuple[T, int, Any]]:
        jobs, filling, ahead, failure = self._jobs, self._jobs[0], 0, None
        try:
            for item in items:
                task = task_of(item)
                job = filling if task.affinity is None else jobs[task.affinity % len(jobs)]
                job.unsent.append(task.item)
                job.unsent_weight += task.weight
                job.weight += task.weight
                ahead += task.weight
                window.append((item, job, task.weight))
                if job.unsent_weight >= _MESSAGE_WEIGHT:
                    job.send()
                    filling = min(jobs, key=lambda one: one.weight)
                while ahead > len(jobs) * _MESSAGES_AHEAD * _MESSAGE_WEIGHT and len(window) > len(jobs):
                    ahead -= window[0][2]
                    yield self._collect(*window.popleft())
        except CleanstretchError as error:
            failure = error  # What came before the bad input is still given out.
        for job in jobs:
            job.send()
        while window:
            yield self._collect(*window.popleft())
        if failure:
            raise failure

    def _collect(self, item: T, job: _Job, weight: int) -> tuple[T, int, Any]:
        if not job.sent:
            job.send()
        job.weight -= weight
        result = job.next_result()
        return item, HERE if result is None else job.number, result

    def _started(self, weight: int) -> bool:
        self._alone_for -= weight
        if not self._jobs and self._count != 1 and self._alone_for <= 0:
            self._count = (self._count or usual_count()) if hasattr(os, "fork") else 1
            with suppress(OSError):  # At a limit on processes, those that could be started do the work.
                while self._count > max(len(self._jobs), 1):
                    self._fork()
            self._count = max(len(self._jobs), 1)
        return bool(self._jobs)

    def _fork(self) -> None:
        from multiprocessing.connection import Pipe

        sys.stdout.flush()  # or a detector that prints would write the buffer a second time
        parent, (ours, theirs) = os.getpid(), Pipe()
        if pid := os.fork():
            theirs.close()
            self._jobs.append(_Job(len(self._jobs), pid, ours))
            return
        try:
            follow_parent(parent)
            for connection in (ours, *(job.connection for job in self._jobs)):
                connection.close()
            _serve(self._work, theirs)
        finally:
            os._exit(0)


def _serve(work: Callable[[Any], object], connection: "Connection[Any, Any]") -> None:
    """Threads do the reading and the writing, so that the parent and the job never wait for each other's."""
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                inbox.put(connection.recv_bytes())
        finally:
            os._exit(0)

    def attempt(item: Any) -> object:
        with suppress(Exception):
            return work(item)
        return None

    threading.Thread(target=receive, daemon=True).start()
    with ThreadPoolExecutor(1) as sender:
        while True:
            results = list(map(attempt, pickle.loads(inbox.get())))
            sender.submit(connection.send_bytes, pickle.dumps(results, pickle.HIGHEST_PROTOCOL))
