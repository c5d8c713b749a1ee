"""Where a cluster's Kafka and ledger are. Nothing here needs the `cluster` extra."""

import re
import ssl
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from cleanstretch.ledger.storage.places import Place
from cleanstretch.model.errors import InputError

_BROKER = re.compile(r"(?:kafka://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Mechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"


@dataclass(frozen=True)
class Login:
    mechanism: Mechanism
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class KafkaSettings:
    brokers: tuple[str, ...]
    spans_topic: str = "otlp_spans"
    logs_topic: str = "otlp_logs"
    tls: ssl.SSLContext | None = None
    login: Login | None = None

    def __post_init__(self) -> None:
        for topic in self.topics:
            if not _TOPIC.fullmatch(topic):
                raise InputError(
                    f"{topic!r} is not a name for a topic: use letters, digits, '.', '_' and '-'."
                )
        if self.spans_topic == self.logs_topic:
            raise InputError("Spans and logs need a topic each.")

    @property
    def topics(self) -> tuple[str, str]:
        return self.spans_topic, self.logs_topic

    @property
    def address(self) -> str:
        return f"Kafka at {','.join(self.brokers)}"


@dataclass(frozen=True)
class LedgerSettings:
    place: Place
    policy_file: Path | None = None
    redaction_key: str | None = field(default=None, repr=False)
    replace_redaction_key: bool = False


def brokers_in(text: str) -> tuple[str, ...]:
    found = [_BROKER.fullmatch(part) for part in re.split(r"[\s,;]+", text) if part]
    if not found or not all(match and int(match[2] or 0) < 1 << 16 for match in found):
        raise InputError("--kafka must list brokers as host:port, with commas between.")
    return tuple(f"{match[1]}:{match[2] or 9092}" for match in found if match)


def login_from(mechanism: Mechanism | None, username: str | None, password: str | None) -> Login | None:
    if not (mechanism or username or password):
        return None
    if not (username and password):
        raise InputError("SASL needs both --kafka-username and --kafka-password.")
    return Login(mechanism or Mechanism.PLAIN, username, password)


def tls_from(
    wanted: bool, authority: Path | None, cert: Path | None, key: Path | None
) -> ssl.SSLContext | None:
    """The TLS context, or None. Naming any of the files turns TLS on."""
    if key and not cert:
        raise InputError("--kafka-key needs --kafka-cert.")
    if not (wanted or authority or cert):
        return None
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"--kafka-ca {authority} must be a PEM certificate: {error}") from None
    if cert:
        try:
            context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise InputError(
                f"--kafka-cert and --kafka-key must be a PEM certificate and its unencrypted key: {error}"
            ) from None
    return context
