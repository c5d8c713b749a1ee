"""The built-in detectors: one module each, named for the fault."""

import importlib
import pkgutil
from functools import cache

from cleanstretch_detectors.detector import Detector


@cache
def built_in_names() -> list[str]:
    """Without importing the detectors, which loading a policy does not need."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


@cache
def built_in() -> dict[str, type[Detector]]:
    found = {}
    for name in built_in_names():
        for member in vars(importlib.import_module(f"{__name__}.{name}")).values():
            if isinstance(member, type) and getattr(member, "name", None) == name:
                found[name] = member
    return found
