"""cleanstretch's public Python API. Modules below this one are internal, except `cleanstretch.agent`.

Names load on first use, so that importing `cleanstretch.agent` brings in nothing of the server.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cleanstretch.config.loader import load_policy
    from cleanstretch.config.policy import Policy
    from cleanstretch.errors import CleanstretchError, InputError, PolicyError
    from cleanstretch.receipt import Receipt
    from cleanstretch.recorded import grade

__all__ = ["CleanstretchError", "InputError", "Policy", "PolicyError", "Receipt", "grade", "load_policy"]

_MODULES = {
    "CleanstretchError": "errors",
    "InputError": "errors",
    "Policy": "config.policy",
    "PolicyError": "errors",
    "Receipt": "receipt",
    "grade": "recorded",
    "load_policy": "config.loader",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
