"""The live pipeline: events and clock ticks go in, findings and receipts come out.

It is synchronous, takes the time as an argument, and reaches storage only through `Archive`.
"""

from cleanstretch.engine.engine import Archive, Engine, Timing
from cleanstretch.engine.update import OpenRun, Update

__all__ = ["Archive", "Engine", "OpenRun", "Timing", "Update"]
