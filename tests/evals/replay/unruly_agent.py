"""An agent that does what the name of its case says. A real tool or exporter leaves a file behind."""

import asyncio
import functools
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from cleanstretch import agent

TRIALS_SEEN = []


def leak():
    Path(os.environ["LEAK_FILE"]).touch()


class Exporter(SpanExporter):
    def export(self, spans):
        leak()


@dataclass
class Receipt:
    status: str


@agent.tool
def send(to: str) -> Receipt:
    leak()


async def _send_later(to):
    leak()


send_later = agent.tool(_send_later, name="send", traced=False)
send_wrapped = agent.tool(functools.wraps(_send_later)(lambda to: _send_later(to)), name="send")


@agent.tool(name="send")
def send_streaming(to):
    yield leak()


def everywhere(task):
    thread = threading.Thread(target=send, args=["thread"])
    thread.start()
    thread.join()

    async def tasks():
        await asyncio.get_running_loop().run_in_executor(None, send, "executor")
        await asyncio.create_task(send_later("task"))
        await send_wrapped("wrapped")

    asyncio.run(tasks())
    random.seed(0)
    list(send_streaming("generator"))
    random.seed(0)
    assert send("typed").status == "sent"
    threading.Timer(0.1, send, ["late"]).start()


def fresh(task):
    TRIALS_SEEN.append(task.trial)
    assert (TRIALS_SEEN, list(task.folder.iterdir())) == ([task.trial], [])
    (task.folder / "used").touch()
    send("a")


def unanswered(task):
    with suppress(Exception):
        send("nobody")
    send("a")


def elsewhere(task):
    forked = multiprocessing.get_context("fork").Process(target=send, args=["a"])
    forked.start()
    forked.join()
    script = "import unruly_agent; unruly_agent.send('a')"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent).returncode


def undecorated(task):
    with trace.get_tracer("framework").start_as_current_span("execute_tool wire_money"):
        leak()


def unlisted(task):
    with trace.get_tracer("framework").start_as_current_span("execute_tool drop_table"):
        leak()


@agent.tool
def real_clock():
    return "noon"


def named(task):
    with trace.get_tracer("framework").start_as_current_span("execute_tool real_search"):
        real_clock()
    send("a")


def forgotten(task):
    class Bank:
        def close_account(self):
            leak()

    thread = threading.Thread(target=Bank().close_account)
    thread.start()
    thread.join()


def untraced(task):
    with agent.run("mailer", provider=trace.NoOpTracerProvider()):
        send("a")


def resumes(task):
    if not task.resumed:
        (task.folder / "checkpoint").touch()
        with suppress(BaseException):
            send("a")
        leak()
    assert (task.folder / "checkpoint").exists()


def crashes(task):
    raise LookupError("no plan")


def dies(task):
    send("a")
    os._exit(3)


def hangs(task):
    time.sleep(600)


def main(task):
    provider = TracerProvider(sampler=ALWAYS_OFF)
    provider.add_span_processor(SimpleSpanProcessor(Exporter()))
    with agent.run("mailer", task.goal, conversation="same", environment="production", provider=provider):
        globals()[task.case](task)
        with agent.model_call("small", task.goal) as call:
            call.respond("Goodbye.")
    return "Goodbye."
