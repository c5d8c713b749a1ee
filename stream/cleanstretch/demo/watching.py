"""Waiting for the server, and failing loudly when it does not do what the demo is about to say."""

import time
from collections.abc import Callable
from typing import TypeVar

from cleanstretch.demo.clocks import Clock
from cleanstretch.errors import CleanstretchError
from cleanstretch.receipt import Receipt
from cleanstretch.station import Station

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


def closed(station: Station, run_id: str, clock: Clock) -> Receipt:
    """Of a run whose spans the server has acknowledged."""
    wait_for(lambda: not station.ledger.run(run_id).open, "a run to close", clock)
    return station.ledger.run(run_id)
