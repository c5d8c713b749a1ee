"""A wrapper that frameworks take for the function itself, and that offers them no way round it."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except Exception:  # An annotation is any expression, and may name what is not defined yet.
        try:
            return inspect.signature(function)
        except ValueError:  # Many functions written in C have none.
            return inspect.signature(lambda *args, **kwargs: None)


def disguised(wrapper: Any, function: Callable[..., Any]) -> Any:
    """Like `functools.wraps` without `__wrapped__`, through which a caller could reach the real body.

    Annotations in quotes are looked up in a function's globals, so the wrapper gets the function's. Its code
    must therefore use no global of its own.
    """
    namespace = getattr(inspect.unwrap(function), "__globals__", wrapper.__globals__)
    twin = FunctionType(wrapper.__code__, namespace, closure=wrapper.__closure__)
    functools.update_wrapper(twin, function, updated=("__dict__",) if inspect.isfunction(function) else ())
    del vars(twin)["__wrapped__"]
    vars(twin)["__signature__"] = signature_of(function)
    return twin
