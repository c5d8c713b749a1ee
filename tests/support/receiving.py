"""What the tests of both OTLP receivers share."""

import asyncio

import trustme
from opentelemetry.sdk.trace import TracerProvider

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.server.listening.access import AccessTokens, Principal, Tls, token_digest
from cleanstretch.server.receivers.sink import Accepted

TOKENS = AccessTokens(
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


def certificate(folder):
    """A certificate for loopback, and the file of the authority that signed it."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    tls = Tls(folder / "cert.pem", folder / "key.pem")
    issued.cert_chain_pems[0].write_to_path(tls.cert)
    issued.private_key_pem.write_to_path(tls.key)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return tls, folder / "authority.pem"
