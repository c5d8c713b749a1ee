"""Runs the agent in a process of its own, and answers its calls from a world that stays in this one."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import IO, Any

import msgspec

from cleanstretch.agent import sandbox
from cleanstretch.evals.cases.world import Reply, World
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError

_POLL_SECONDS = 0.05
_LOAD_SECONDS = 120
_EXIT_SECONDS = 5
"""How long to wait for threads that are still at work when the agent's function returns."""
_RECORD_EVERYTHING = {
    "OTEL_SDK_DISABLED": "false",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000",
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": "",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Program:
    target: str
    """`module:function` or `file.py:function`."""
    timeout: float
    guarded: list[str] = field(default_factory=list)
    real: list[str] = field(default_factory=list)
    stop: Event = field(default_factory=Event)


@dataclass
class ProcessResult:
    """What happened in one attempt, over all of its processes."""

    spans: dict[str, Span] = field(default_factory=dict)
    start: int = 0
    end: int = 0
    answer: str | None = None
    crash: str = ""
    infrastructure: str = ""
    """Why the attempt says nothing of the agent."""


def try_loading(program: Program) -> None:
    """Raises InputError for a mistake that would otherwise spoil every attempt."""
    if not all(program.target.rpartition(":")):
        raise InputError(f"Name the agent as module:function or file.py:function, not {program.target!r}.")
    process_result = ProcessResult()
    with TemporaryDirectory() as scratch, Path(scratch, "log").open("wb") as log:
        _Session(program, None, None, process_result).run(Path(scratch, "refusals"), log)
    if process_result.infrastructure:
        raise InputError(process_result.infrastructure)


def attempt(program: Program, world: World, trial: int, log: IO[bytes]) -> ProcessResult:
    case, process_result = world.case, ProcessResult()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        refusals, folder = Path(scratch, "refusals"), Path(scratch, "folder")
        folder.mkdir()
        task = case.model_dump(include={"goal", "history", "context"})
        task |= {"case": case.name, "trial": trial, "folder": str(folder)}
        while _Session(program, task, world, process_result).run(refusals, log) == "interrupted":
            task["resumed"] = True
        if refusals.exists():
            process_result.infrastructure = refusals.read_text(encoding="utf-8").partition("\n")[0]
    traced = sum("gen_ai.tool.name" in span.attributes for span in process_result.spans.values())
    if traced < world.calls.total() and not (process_result.crash or process_result.infrastructure):
        process_result.infrastructure = (
            "Some calls left no span. Give the agent a tracer provider of the SDK."
        )
    process_result.end = process_result.end or time.time_ns()
    process_result.start = process_result.start or process_result.end
    return process_result


class _Session:
    """The life of one process."""

    def __init__(
        self,
        program: Program,
        task: dict[str, Any] | None,
        world: World | None,
        process_result: ProcessResult,
    ) -> None:
        self._program = program
        self._task = task
        self._world = world
        self._result = process_result
        self._stage = "loading"
        self._calls = 0
        self._deadline = time.monotonic() + _LOAD_SECONDS

    def run(self, refusals: Path, log: IO[bytes]) -> str:
        ours, theirs = Pipe()
        with ours:
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "cleanstretch.evals.child", str(theirs.fileno())],
                    env=os.environ | _RECORD_EVERYTHING | {sandbox.VARIABLE: str(refusals)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            try:
                ending = self._serve(ours, process)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if self._stage == "loading":
            self._result.infrastructure = f"The agent's process {ending} before the agent was loaded."
        elif self._stage == "started":
            self._result.crash = f"The agent's process {ending}."
        return self._stage

    def _serve(self, connection: Connection, process: subprocess.Popen[bytes]) -> str:
        """Returns how the process ended."""
        while time.monotonic() < self._deadline:
            if self._program.stop.is_set():
                self._stage, self._result.infrastructure = "broken", "`eval` was stopped."
                return "was stopped"
            if self._calls > limits.STEPS_PER_RUN:
                return f"was stopped after {limits.STEPS_PER_RUN:,} calls"
            exited = process.poll() is not None
            try:
                if connection.poll(0 if exited else _POLL_SECONDS):
                    reply = self._hear(*json.loads(connection.recv_bytes()))
                    if reply is not None:
                        connection.send_bytes(json.dumps(reply).encode())
                    continue
            except (EOFError, OSError):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            if exited:
                return f"ended with status {process.returncode}"
        return "ran out of time"

    def _hear(self, subject: str, body: Any) -> Any:
        process_result = self._result
        if subject == "order":
            program = self._program
            return {
                "target": program.target,
                "guarded": program.guarded,
                "real": program.real,
                "task": self._task,
            }
        if subject == "call":
            self._calls += 1
            if self._world is None:
                return Reply("refuses", f"{body[0]} was called while the agent was being imported.")
            # As its span will report them: without half of a surrogate pair, which no encoder takes.
            tool, arguments = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
            return self._world.call(tool, arguments)
        if subject == "span":
            span = msgspec.convert(body, Span)
            process_result.spans[span.span_id] = span
            return None
        self._stage = subject
        if subject == "started":
            process_result.start = process_result.start or time.time_ns()
            self._deadline = time.monotonic() + self._program.timeout
        elif subject == "broken":
            process_result.infrastructure = body
        elif subject in ("finished", "crashed"):
            process_result.end = time.time_ns()
            process_result.answer, process_result.crash = (
                (body, "") if subject == "finished" else (None, body)
            )
            self._deadline = time.monotonic() + _EXIT_SECONDS
        return None
