"""The built-in detectors: one module each, named for the fault."""

import importlib
import pkgutil
from functools import cache

from cleanstretch_detectors.detector import Detector


@cache
def built_in() -> dict[str, type[Detector]]:
    found = {}
    for module in pkgutil.iter_modules(__path__):
        for member in vars(importlib.import_module(f"{__name__}.{module.name}")).values():
            if isinstance(member, type) and getattr(member, "name", None) == module.name:
                found[module.name] = member
    return found
