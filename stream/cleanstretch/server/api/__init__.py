"""What can be asked of a ledger, over HTTP or from the command line."""

import pkgutil
from importlib import import_module
from typing import Any

from cleanstretch.server.api.operation import Operation


def operations() -> list[Operation[Any, Any]]:
    """The operations of every module in this package."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    found = {
        member for module in modules for member in vars(module).values() if isinstance(member, Operation)
    }
    return sorted(found, key=lambda one: (one.path, one.method))
