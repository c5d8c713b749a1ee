"""The agent's end of the line to `eval`, which holds the fixtures and keeps the spans."""

import json
import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any, NoReturn


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._connection = Connection(descriptor)
        self._owner = os.getpid()
        self.lock = threading.RLock()

    def tell(self, subject: str, body: Any = None) -> None:
        if os.getpid() == self._owner:  # A forked child's bytes would mingle with ours.
            with self.lock:
                self._connection.send_bytes(json.dumps([subject, body], default=repr).encode())

    def ask(self, subject: str, body: Any = None) -> Any:
        with self.lock:
            self.tell(subject, body)
            return json.loads(self._connection.recv_bytes())

    def die(self, subject: str, body: Any = None) -> NoReturn:
        """Ends the process at once, where no handler in the agent can prevent it."""
        with self.lock:
            try:
                self.tell(subject, body)
                sys.stdout.flush()
            finally:
                os._exit(1)
