"""Turns what the case says of a call into what the tool would have returned or raised."""

import inspect
import re
from typing import Any, get_origin

from opentelemetry import trace

from cleanstretch.agent.sandbox import SandboxError
from cleanstretch.evals.child.channel import Channel

_ERROR = re.compile(r"(?:(\w+(?:\.\w+)*)\.)?([A-Z]\w*)(?:: (.*))?", re.DOTALL)
_AS_WRITTEN = (Any, inspect.Signature.empty, None, dict, list, str, int, float, bool)


def stand_in(channel: Channel, tool: str, arguments: dict[str, Any], returns: Any) -> Any:
    with channel.lock:
        kind, value = channel.ask("call", [tool, arguments])
        if kind == "interrupts":
            span = trace.get_current_span()
            span.set_status(trace.StatusCode.ERROR, "connection lost: the process was interrupted")
            span.end()
            channel.die("interrupted")
    if kind == "refuses":
        raise SandboxError(value)
    if kind == "raises":
        raise exception_from(value)
    return _as_annotated(tool, value, returns)


def _as_annotated(tool: str, value: Any, returns: Any) -> Any:
    """An agent reads `order.status` from a dataclass or a pydantic model, which YAML cannot spell."""
    if returns in _AS_WRITTEN or isinstance(returns, str) or not isinstance(value, dict | list):
        return value
    if get_origin(returns) is dict and set(returns.__args__) <= set(_AS_WRITTEN):
        return value
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        return TypeAdapter(returns).validate_python(value)
    except PydanticUserError:
        return value
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the value"
        raise SandboxError(
            f"A fixture of {tool} does not fit its return type: {place}: {problem['msg']}."
        ) from None


def exception_from(text: str) -> Exception:
    """From `Class: message`. Only classes that the agent has loaded are looked at: a case imports nothing."""
    parts = _ERROR.fullmatch(text)
    if parts is None:
        return RuntimeError(text)
    module, name, message = parts[1] or "", parts[2], parts[3] or ""
    classes = [Exception]
    for loaded in classes:
        classes += type.__subclasses__(loaded)
    named = [one for one in classes if one.__name__ == name and one.__module__.startswith(module)]
    builtin = [one for one in named if one.__module__ == "builtins"]
    # Of several libraries' ReadTimeout, one class made of them all is caught by whichever the agent uses.
    bases = tuple(builtin or dict.fromkeys(named)) or (RuntimeError,)
    try:
        kind: type[Exception] = bases[0] if named and len(bases) == 1 else type(name, bases[::-1], {})
    except TypeError:
        kind = bases[-1]
    try:
        return kind(message)
    except Exception:  # Its constructor wants more than a message.
        return kind.__new__(kind, message)
