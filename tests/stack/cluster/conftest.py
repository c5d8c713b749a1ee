from uuid import uuid4

import pytest

from tests.stack.parts.cluster import Cluster
from tests.stack.parts.kafka import Kafka
from tests.support.captures import SUPPORT_POLICY


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    """For the tests that do not stop it, since it is slow to start."""
    with Kafka(tmp_path_factory.mktemp("kafka"), sasl=True) as server:
        yield server


@pytest.fixture
def cluster(tmp_path, broker, redis):
    """With no role started yet. It has a Redis, a consumer group and topics of its own, of four partitions."""
    name = uuid4().hex
    topics = {"spans_topic": f"{name}-spans", "logs_topic": f"{name}-logs"}
    broker.create_topics(topics.values())
    settings = {"policy": SUPPORT_POLICY, "kafka_group": name, "close_grace": "500ms"}
    with Cluster(tmp_path, broker, redis, **topics, **settings) as roles:
        yield roles
