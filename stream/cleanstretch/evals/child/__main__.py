"""Loads the agent's function and calls it once."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from cleanstretch.agent import sandbox
from cleanstretch.agent.payloads import encodable
from cleanstretch.evals.child.capture import capture_spans
from cleanstretch.evals.child.channel import Channel
from cleanstretch.evals.child.frameworks import sandbox_frameworks
from cleanstretch.evals.child.stand_in import stand_in
from cleanstretch.evals.child.undecorated import watch_functions


def _load(target: str) -> Callable[[sandbox.Task], Any]:
    module, _, name = target.rpartition(":")
    if module.endswith(".py"):
        file = Path(module).resolve(strict=True)
        sys.path.insert(0, str(file.parent))
        module = file.stem
    else:
        sys.path.insert(0, str(Path.cwd()))
    function: Any = reduce(getattr, name.split("."), import_module(module))
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise TypeError(f"{name} must be a function of one argument, the task") from None
    return function  # type: ignore[no-any-return]


def _described(error: BaseException) -> str:
    traceback.print_exception(error)
    return encodable(f"{type(error).__qualname__}: {error}".removesuffix(": "))


async def _awaited(awaitable: Any) -> Any:
    return await awaitable


def main() -> None:
    channel = Channel(int(sys.argv.pop()))
    order = channel.ask("order")
    sandbox.install(partial(stand_in, channel))
    sandbox.real += order["real"]
    capture_spans(channel, order["guarded"])
    sandbox_frameworks(channel)
    try:
        function = _load(order["target"])
    except BaseException as error:
        channel.die("broken", f"{order['target']} cannot be loaded: {_described(error)}")
    if order["task"] is None:
        channel.die("loaded")
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    task = sandbox.Task(**order["task"] | {"folder": Path(order["task"]["folder"])})
    watch_functions(channel, order["guarded"])
    channel.tell("started")
    try:
        answer = function(task)
        if inspect.isawaitable(answer):
            answer = asyncio.run(_awaited(answer))
    except BaseException as error:
        channel.tell("crashed", _described(error))
    else:
        channel.tell("finished", encodable(answer) if isinstance(answer, str) else None)


if __name__ == "__main__":
    main()
