"""The commands `cluster gateway`, `cluster worker`, `cluster web` and `cluster status`."""

import importlib.util
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options import server as options
from cleanstretch.cli.options.connection import Format, FormatOption, PolicyOption, RedactionKeyOption
from cleanstretch.cli.options.server import option
from cleanstretch.cli.views.terminal import escaped, print_json
from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.storage.places import REDIS_PREFIX, Place
from cleanstretch.model.errors import CleanstretchError, InputError
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.server.cluster.settings import (
    KafkaSettings,
    LedgerSettings,
    Mechanism,
    brokers_in,
    login_from,
    tls_from,
)
from cleanstretch.server.listening.settings import Listening

cluster = typer.Typer(help="Scale out, on Kafka, and PostgreSQL or Redis.", no_args_is_help=True)

_TIMING = Timing()
_ANY_PORT = 0
"""Only `cluster web` takes 4319 unasked, so that all the roles can start on one machine."""
_EXTRA = ("aiokafka", "cramjam", "faust")
_NOT_USED = "Not used by this role, so that all roles can share one set of options."
_KAFKA = {"rich_help_panel": "Kafka"}

Kafka = Annotated[str, option("kafka", "Brokers, as host:port,host:port.", metavar="HOSTS", **_KAFKA)]
SpansTopic = Annotated[str, option("spans-topic", "The topic for spans.", **_KAFKA)]
LogsTopic = Annotated[str, option("logs-topic", "The topic for log records.", **_KAFKA)]
KafkaTls = Annotated[bool, option("kafka-tls", "Use TLS, trusting the system's authorities.", **_KAFKA)]
KafkaCa = Annotated[Path | None, option("kafka-ca", "Use TLS, trusting this PEM.", metavar="FILE", **_KAFKA)]
KafkaCert = Annotated[
    Path | None, option("kafka-cert", "A PEM client certificate.", metavar="FILE", **_KAFKA)
]
KafkaKey = Annotated[Path | None, option("kafka-key", "Its PEM key.", metavar="FILE", **_KAFKA)]
KafkaMechanism = Annotated[
    Mechanism | None,
    option("kafka-mechanism", "For SASL. PLAIN if left out.", case_sensitive=False, **_KAFKA),
]
KafkaUsername = Annotated[str | None, option("kafka-username", "For SASL.", **_KAFKA)]
KafkaPassword = Annotated[str | None, option("kafka-password", "Best given as the variable.", **_KAFKA)]
Ledger = Annotated[str | None, option("ledger", "A postgresql:// or redis:// URL.", metavar="URL")]
Redis = Annotated[str | None, option("redis", "The same as --ledger.", metavar="URL")]


@cluster.command()
def gateway(
    kafka: Kafka,
    ledger: Ledger = None,
    redis: Redis = None,
    policy: Annotated[
        Path | None, option("policy", "Used only while the ledger has no policy.", metavar="FILE")
    ] = None,
    redis_prefix: options.RedisPrefix = REDIS_PREFIX,
    redaction_key: RedactionKeyOption = None,
    host: options.Host = Listening.host,
    otlp_http_port: options.OtlpHttpPort = Listening.otlp_http_port,
    otlp_grpc_port: options.OtlpGrpcPort = Listening.otlp_grpc_port,
    web_port: options.WebPort = _ANY_PORT,
    tokens: options.TokensFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    allow_unauthenticated: options.AllowUnauthenticated = False,
    spans_topic: SpansTopic = KafkaSettings.spans_topic,
    logs_topic: LogsTopic = KafkaSettings.logs_topic,
    kafka_tls: KafkaTls = False,
    kafka_ca: KafkaCa = None,
    kafka_cert: KafkaCert = None,
    kafka_key: KafkaKey = None,
    kafka_mechanism: KafkaMechanism = None,
    kafka_username: KafkaUsername = None,
    kafka_password: KafkaPassword = None,
) -> None:
    """Receive spans over OTLP, redact them, and write them to Kafka by trace."""
    _begin()
    from cleanstretch.server.cluster import roles

    ports = (otlp_http_port, otlp_grpc_port, web_port)
    listening = options.listening_from(host, ports, tokens, tls_cert, tls_key, allow_unauthenticated)
    tls = tls_from(kafka_tls, kafka_ca, kafka_cert, kafka_key)
    login = login_from(kafka_mechanism, kafka_username, kafka_password)
    brokers = KafkaSettings(brokers_in(kafka), spans_topic, logs_topic, tls, login)
    shared = LedgerSettings(_place(ledger, redis, redis_prefix), policy, redaction_key)
    roles.run(roles.gateway(brokers, shared, listening))


@cluster.command()
def worker(
    kafka: Kafka,
    ledger: Ledger = None,
    redis: Redis = None,
    policy: PolicyOption = None,
    redis_prefix: options.RedisPrefix = REDIS_PREFIX,
    redaction_key: RedactionKeyOption = None,
    replace_redaction_key: options.ReplaceKey = False,
    close_grace: options.CloseGrace = _TIMING.close_grace,
    reorder_grace: options.ReorderGrace = _TIMING.reorder_grace,
    idle_timeout: options.IdleTimeout = _TIMING.idle_timeout,
    host: options.Host = Listening.host,
    web_port: options.WebPort = _ANY_PORT,
    tokens: options.TokensFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    allow_unauthenticated: options.AllowUnauthenticated = False,
    kafka_group: Annotated[
        str, option("kafka-group", "The consumer group. Each ledger needs its own.", **_KAFKA)
    ] = "cleanstretch",
    session_timeout: Annotated[
        float, options.duration("session-timeout", "When a silent worker's partitions go to the others.")
    ] = 20.0,
    spans_topic: SpansTopic = KafkaSettings.spans_topic,
    logs_topic: LogsTopic = KafkaSettings.logs_topic,
    kafka_tls: KafkaTls = False,
    kafka_ca: KafkaCa = None,
    kafka_cert: KafkaCert = None,
    kafka_key: KafkaKey = None,
    kafka_mechanism: KafkaMechanism = None,
    kafka_username: KafkaUsername = None,
    kafka_password: KafkaPassword = None,
) -> None:
    """Grade the runs in a share of Kafka's partitions, into the ledger."""
    _begin(policy)
    from cleanstretch.server.cluster import roles

    if session_timeout < 1:
        raise typer.BadParameter("It must be a second or more.", param_hint="--session-timeout")
    listening = options.listening_from(
        host, (0, 0, web_port), tokens, tls_cert, tls_key, allow_unauthenticated
    )
    tls = tls_from(kafka_tls, kafka_ca, kafka_cert, kafka_key)
    login = login_from(kafka_mechanism, kafka_username, kafka_password)
    brokers = KafkaSettings(brokers_in(kafka), spans_topic, logs_topic, tls, login)
    shared = LedgerSettings(_place(ledger, redis, redis_prefix), policy, redaction_key, replace_redaction_key)
    timing = Timing(close_grace, reorder_grace, idle_timeout)
    roles.run(roles.worker(brokers, kafka_group, session_timeout, shared, timing, listening))


@cluster.command()
def web(
    ledger: Ledger = None,
    redis: Redis = None,
    kafka: Annotated[str | None, option("kafka", _NOT_USED, metavar="HOSTS")] = None,
    policy: PolicyOption = None,
    redis_prefix: options.RedisPrefix = REDIS_PREFIX,
    redaction_key: RedactionKeyOption = None,
    replace_redaction_key: options.ReplaceKey = False,
    host: options.Host = Listening.host,
    web_port: options.WebPort = Listening.web_port,
    tokens: options.TokensFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    allow_unauthenticated: options.AllowUnauthenticated = False,
) -> None:
    """Serve the pages, the API and the ledger's metrics, and run probes, webhooks and retention."""
    _begin(policy)
    from cleanstretch.server.cluster import roles

    ports = (Listening.otlp_http_port, Listening.otlp_grpc_port, web_port)
    listening = options.listening_from(host, ports, tokens, tls_cert, tls_key, allow_unauthenticated)
    shared = LedgerSettings(_place(ledger, redis, redis_prefix), policy, redaction_key, replace_redaction_key)
    roles.run(roles.web(shared, listening))


@cluster.command()
def status(
    ledger: Ledger = None,
    redis: Redis = None,
    redis_prefix: options.RedisPrefix = REDIS_PREFIX,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show each partition's last owner and offsets, the latest gaps, and messages that were set aside."""
    _begin()
    from cleanstretch.ledger.tables.kafka_gaps import latest_gaps
    from cleanstretch.ledger.tables.leases import claims
    from cleanstretch.ledger.tables.set_aside import latest_set_aside

    with closing(_place(ledger, redis, redis_prefix).open()) as store:
        claimed, gaps, messages = claims(store), latest_gaps(store), latest_set_aside(store)
    if format is Format.JSON:
        partitions = [
            {"partition": number, "owner": claim.owner, "offsets": claim.offsets}
            for number, claim in claimed.items()
        ]
        print_json({"partitions": partitions, "gaps": gaps, "set_aside": messages})
        return
    if not claimed:
        print("No worker has claimed a partition of this ledger.")
    for number, claim in claimed.items():
        offsets = ", ".join(f"{topic} at {offset}" for topic, offset in claim.offsets.items())
        print(escaped(f"partition {number}: {claim.owner}, {offsets or 'nothing read yet'}"))
    for gap in gaps:
        print(escaped(f"gap: {gap}"))
    for each in messages:
        print(
            escaped(f"set aside: {each.topic} partition {each.partition} offset {each.offset}: {each.reason}")
        )


def _place(ledger: str | None, redis: str | None, prefix: str) -> Place:
    if ledger and redis and ledger != redis:
        raise InputError("--ledger and --redis, or their variables, name two places. Give one.")
    url = ledger or redis or ""
    if "://" not in url:
        raise InputError("A cluster needs --ledger, with a URL that begins with postgresql:// or redis://.")
    return Place.of(url, prefix)


def _begin(policy: Path | None = None) -> None:
    # Once it is imported, Faust's module has no spec to find.
    if missing := [name for name in _EXTRA if not (sys.modules.get(name) or importlib.util.find_spec(name))]:
        raise CleanstretchError(
            f"`cluster` needs packages that are not installed: {', '.join(missing)}. "
            "Install them with: pip install 'cleanstretch[cluster]'"
        )
    if policy:
        load_policy(policy)  # A bad policy stops it at once, even while the ledger is away.
    options.start_logging()
