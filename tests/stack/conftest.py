"""Real servers on free loopback ports. For another set-up, use a class of parts/ in a `with` block."""

import pytest

from tests.stack.parts.alertmanager import Alertmanager
from tests.stack.parts.frameworks import frameworks  # noqa: F401 (a fixture)
from tests.stack.parts.kafka import Kafka
from tests.stack.parts.postgres import Postgres
from tests.stack.parts.provision import program
from tests.stack.parts.receiver import Receiver
from tests.stack.parts.redis import Redis


@pytest.fixture
def redis(tmp_path):
    """An empty Redis of the test's own."""
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def kafka(tmp_path):
    """A broker of the test's own, with the topics otlp_spans and otlp_logs, of four partitions each."""
    with Kafka(tmp_path / "kafka") as server:
        server.create_topics()
        yield server


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def chromium_path():
    return program("chromium")


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path, receiver):
    """It delivers to the `receiver` fixture."""
    with Alertmanager(tmp_path / "alertmanager", receiver) as server:
        yield server
