"""Reaching the brokers, and making sure of the two topics."""

import logging
from contextlib import closing
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.conn import create_conn

from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError, StorageError
from cleanstretch.server.cluster.settings import KafkaSettings

CLIENT_ID = "cleanstretch"
KAFKA_ERRORS = (errors.KafkaError, OSError, TimeoutError)

_PARTITIONS = 12
_REQUEST_MILLISECONDS = 10_000
_BAD_LOGIN = (
    errors.AuthenticationFailedError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
_log = logging.getLogger("cleanstretch")


def client_options(kafka: KafkaSettings) -> dict[str, Any]:
    """The connection options for any of aiokafka's clients."""
    options = {"client_id": CLIENT_ID, "ssl_context": kafka.tls}
    transport = "SSL" if kafka.tls else "PLAINTEXT"
    if kafka.login is None:
        return options | {"security_protocol": transport}
    return options | {
        "security_protocol": f"SASL_{transport}",
        "sasl_mechanism": kafka.login.mechanism.value,
        "sasl_plain_username": kafka.login.username,
        "sasl_plain_password": kafka.login.password,
    }


def unusable(kafka: KafkaSettings, error: Exception) -> StorageError:
    return StorageError(f"{kafka.address} cannot be used: {str(error).rstrip('.') or 'it does not answer'}.")


async def prepare_topics(kafka: KafkaSettings) -> None:
    """Creates the topics that are missing. Raises StorageError while Kafka is down."""
    admin = AIOKafkaAdminClient(
        bootstrap_servers=list(kafka.brokers),
        request_timeout_ms=_REQUEST_MILLISECONDS,
        **client_options(kafka),
    )
    try:
        await _require_login(kafka)
        await admin.start()
        partitions = await _partition_counts(admin, kafka)
        for topic in kafka.topics:
            if topic not in partitions:
                partitions[topic] = await _create(admin, topic, max(partitions.values(), default=_PARTITIONS))
    except KAFKA_ERRORS as error:
        raise unusable(kafka, error) from None
    finally:
        await admin.close()
    if len(set(partitions.values())) > 1:
        counts = " and ".join(f"{topic} has {count}" for topic, count in partitions.items())
        raise CleanstretchError(
            f"The topics need equal numbers of partitions, so that a trace's spans and logs meet, but {counts}. "
            "Add partitions to the smaller."
        )


async def _require_login(kafka: KafkaSettings) -> None:
    """A client's own start says only that no broker could be reached, whatever the cause."""
    causes = []
    for broker in kafka.brokers:
        host, _, port = broker.rpartition(":")
        try:
            connecting = create_conn(
                host.strip("[]"), int(port), request_timeout_ms=_REQUEST_MILLISECONDS, **client_options(kafka)
            )
            with closing(await connecting):
                return
        except _BAD_LOGIN as error:
            raise CleanstretchError(f"{kafka.address} refused the login: {error}") from None
        except ValueError as error:
            raise CleanstretchError(f"{kafka.address} is not trusted. See --kafka-ca. {error}") from None
        except KAFKA_ERRORS as error:
            causes.append(error)
    raise causes[0]


async def _partition_counts(admin: AIOKafkaAdminClient, kafka: KafkaSettings) -> dict[str, int]:
    # Asking for a topic by name could make the broker create it, with settings of its own.
    return {
        topic["topic"]: len(topic["partitions"])
        for topic in await admin.describe_topics()
        if topic["topic"] in kafka.topics
    }


async def _create(admin: AIOKafkaAdminClient, topic: str, partitions: int) -> int:
    settings = {"max.message.bytes": str(limits.KAFKA_MESSAGE_BYTES)}
    response = await admin.create_topics([NewTopic(topic, partitions, -1, {}, settings)])
    _, code, *detail = response.topic_errors[0]
    if code == errors.NoError.errno:
        _log.info("Created the topic %s, with %d partitions.", topic, partitions)
    elif code != errors.TopicAlreadyExistsError.errno:
        cause = errors.for_code(code)
        if cause.retriable:
            raise cause
        raise CleanstretchError(
            f"The topic {topic} is missing or hidden, and cannot be created: {cause.__name__} {detail[0] or ''}"
        )
    return partitions
