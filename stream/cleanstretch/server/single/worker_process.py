"""The program of a worker that has a process to itself. Its arguments are its parent's id and its connection."""

import gc
import logging
import os
import sys
import threading
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from cleanstretch.grading.processes import follow_parent
from cleanstretch.model.errors import CleanstretchError

if TYPE_CHECKING:
    from cleanstretch.server.single.worker import Inbox


def main(parent: int, descriptor: int) -> None:
    follow_parent(parent)  # before the imports, which take a while
    gc.disable()
    from cleanstretch.ledger.context import LedgerContext
    from cleanstretch.server.single.messages import REPORT, START
    from cleanstretch.server.single.worker import Inbox, Worker

    connection = Connection(descriptor)
    start = START.decode(connection.recv_bytes())
    gc.set_threshold(*start.gc_threshold)
    gc.freeze()
    gc.enable()
    logging.basicConfig(format=f"%(asctime)s %(levelname)s Worker {start.number + 1}: %(message)s")
    inbox = Inbox()
    threading.Thread(target=_receive, args=(connection, inbox), name="receive", daemon=True).start()
    try:
        with closing(start.place.open()) as store:
            context = LedgerContext(store, start.redaction_key)
            if start.policy_text != context.policy_text:
                context.use_policy(start.policy_text or "version: 1", "the server's policy")
            Worker(
                context,
                start.timing,
                inbox,
                lambda report: connection.send_bytes(REPORT.encode(report)),
                start.number,
                start.workers,
            ).run()
    except CleanstretchError as error:
        logging.getLogger("cleanstretch").error("%s", error)
        sys.exit(2)


def _receive(connection: "Connection[bytes, bytes]", inbox: "Inbox") -> None:
    """Apart from the grading, so that the stream never waits to write, and its end is noticed at once."""
    from cleanstretch.server.single.messages import ORDERS

    try:
        with suppress(EOFError, OSError):
            while True:
                inbox.put(ORDERS.decode(connection.recv_bytes()))
    finally:
        os._exit(1)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # The server has gone.
        main(*map(int, sys.argv[1:]))
