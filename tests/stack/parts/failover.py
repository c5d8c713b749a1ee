"""A store with a replica, at a `url` that finds whichever is the primary."""

from contextlib import ExitStack

from tests.stack.parts.postgres import Postgres, url_of
from tests.stack.parts.redis import Redis
from tests.stack.parts.relay import relay_to
from tests.stack.parts.server import wait_until


class PostgresPair(ExitStack):
    synchronous = True

    def __init__(self, _folder):
        super().__init__()
        self._primary = self.enter_context(Postgres())
        self._replica = self.enter_context(Postgres(self._primary))
        self._primary.wait_for_replica()
        self.url = url_of(self._primary, self._replica)

    def fail_over(self, meanwhile):
        """The primary dies. `meanwhile` runs just before."""
        meanwhile()
        self._primary.kill()
        self._replica.promote()


class RedisPair(ExitStack):
    synchronous = False

    def __init__(self, folder):
        super().__init__()
        self._primary = self.enter_context(Redis(folder / "primary"))
        self._replica = self.enter_context(Redis(folder / "replica"))
        self._replica.follow(self._primary)
        self.url, _ = self.enter_context(relay_to(self._primary, lambda: self._primary.port))

    def fail_over(self, meanwhile):
        """What `meanwhile` writes is lost. The old primary becomes a replica, and keeps its connections."""
        wait_until(lambda: self._replica.has_all_of(self._primary), "the replica to catch up")
        self._replica.promote()
        meanwhile()
        self._primary, self._replica = self._replica, self._primary
        self._replica.follow(self._primary)
