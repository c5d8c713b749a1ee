"""What the tests of both OTLP receivers share."""

import asyncio
import subprocess

from opentelemetry.sdk.trace import TracerProvider

from cleanstretch.otlp.decode import decode
from cleanstretch.server.access import Principal, Tls, Tokens, token_digest
from cleanstretch.server.sink import Accepted

TOKENS = Tokens(
    {
        token_digest("sends"): Principal("collector", frozenset({"ingest"})),
        token_digest("looks"): Principal("dashboard", frozenset({"read", "review"})),
    }
)


class RecordingSink:
    def __init__(self):
        self.records = []
        self.refusals = []
        self.failures = []
        self.entered = asyncio.Event()
        self.may_store = asyncio.Event()
        self.may_store.set()

    async def accept(self, body, signal, encoding):
        self.entered.set()
        await self.may_store.wait()
        if self.failures:
            raise self.failures.pop()
        batch = decode(body, signal, encoding)
        self.records += batch.spans + batch.logs
        return Accepted(batch.rejected, batch.rejection)


async def export_span(exporter, text="hello"):
    """Sends one span of the real SDK, and says whether the exporter saw it succeed."""
    span = (
        TracerProvider(shutdown_on_exit=False).get_tracer("test").start_span("work", attributes={"a": text})
    )
    span.end()
    try:
        return (await asyncio.to_thread(exporter.export, [span])).name == "SUCCESS"
    finally:
        exporter.shutdown()


def self_signed(folder):
    tls = Tls(folder / "cert.pem", folder / "key.pem")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    )
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", tls.cert, "-keyout", tls.key],
        check=True,
        capture_output=True,
    )
    return tls
