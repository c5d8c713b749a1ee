"""The failure tests rely on these parts to keep their data and ports through a kill."""

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from tests.stack.parts.kafka import Kafka
from tests.stack.parts.redis import Redis


@pytest.mark.parametrize("tls", [False, True])
def test_redis_keeps_an_answered_write_through_a_kill(tmp_path, tls):
    with Redis(tmp_path, tls=tls) as redis:
        redis.client().set("offset", 7)
        redis.kill()
        redis.start()
        assert redis.client().get("offset") == b"7"


def test_postgres_keeps_a_row_through_a_restart(postgres):
    with postgres.connect() as connection:
        connection.execute("CREATE TABLE orders AS SELECT 7 AS id")
    postgres.restart()
    with postgres.connect() as connection:
        assert connection.execute("SELECT id FROM orders").fetchall() == [(7,)]


async def test_kafka_checks_the_password_and_keeps_a_record_through_a_kill(tmp_path):
    async def send(kafka, password):
        producer = AIOKafkaProducer(
            bootstrap_servers=kafka.sasl_address,
            security_protocol="SASL_SSL",
            ssl_context=kafka.certificate.client_context(),
            sasl_plain_username=kafka.username,
            sasl_plain_password=password,
        )
        try:
            await producer.start()
            await producer.send_and_wait("otlp_spans", password.encode())
        finally:
            await producer.stop()

    with Kafka(tmp_path, sasl=True) as kafka:
        kafka.create_topics()
        await send(kafka, kafka.password)
        with pytest.raises(KafkaError):
            await send(kafka, "mistyped")
        kafka.kill()
        kafka.start()
        assert [record.value for record in kafka.messages("otlp_spans")] == [kafka.password.encode()]
