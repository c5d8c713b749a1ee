"""The live pipeline: events and clock ticks go in, findings and receipts come out.

It is synchronous, takes the time as an argument, and reaches storage only through `JournalReader`.
"""

from cleanstretch.grading.engine.engine import Engine, JournalReader, Timing
from cleanstretch.grading.engine.turn_order import TurnOrder, TurnWait
from cleanstretch.grading.engine.update import OpenRun, Update

__all__ = ["Engine", "JournalReader", "OpenRun", "Timing", "TurnOrder", "TurnWait", "Update"]
