"""Waiting for the server, and failing loudly when it does not do what the demo is about to say."""

import time
from collections.abc import Callable
from typing import TypeVar

from cleanstretch.cli.demo.clocks import Clock
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.model.receipt import Receipt

T = TypeVar("T")

_PATIENCE_SECONDS = 30


def expect(happened: object, what: str) -> None:
    if not happened:
        raise CleanstretchError(f"The demo expected {what}, and that did not happen. Please report this.")


def wait_for(look: Callable[[], T], what: str, clock: Clock) -> T:
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := look()):
        expect(time.monotonic() < deadline, what)
        clock.spend(0.02)
    return found


def closed(context: LedgerContext, run_id: str, clock: Clock) -> Receipt:
    """Waits for the receipt of a run whose spans the server has acknowledged."""
    wait_for(lambda: not context.ledger.run(run_id).open, "a run to close", clock)
    return context.ledger.run(run_id)
