"""cleanstretch's public Python API. Modules below this one are internal, except `cleanstretch.agent`.

Names load on first use, so that importing `cleanstretch.agent` brings in nothing of the server.
"""

TYPE_CHECKING = False  # Importing `typing` would cost as much as starting Python.

if TYPE_CHECKING:
    from cleanstretch.grading.offline import grade
    from cleanstretch.model.errors import CleanstretchError, InputError, PolicyError
    from cleanstretch.model.policy.loader import load_policy
    from cleanstretch.model.policy.policy import Policy
    from cleanstretch.model.receipt import Receipt

__all__ = ["CleanstretchError", "InputError", "Policy", "PolicyError", "Receipt", "grade", "load_policy"]

_MODULES = {
    "CleanstretchError": "model.errors",
    "InputError": "model.errors",
    "Policy": "model.policy.policy",
    "PolicyError": "model.errors",
    "Receipt": "model.receipt",
    "grade": "grading.offline",
    "load_policy": "model.policy.loader",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)
