"""Keeps finished turns: in a ledger's folder, or with a server."""

from pathlib import Path
from urllib import request

import msgspec

from cleanstretch.ingest.inputs.sessions.turn import Turn
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ingest.otlp.to_protobuf import traces_message
from cleanstretch.ledger import backfill
from cleanstretch.ledger.context import open_folder
from cleanstretch.model.errors import CleanstretchError

TIMEOUT_SECONDS = 8


def record(turns: list[Turn], options: dict[str, str], environment: str) -> None:
    """Raises CleanstretchError."""
    batches = [batch for turn in turns if (batch := turn.batch()).spans]
    for span in (span for batch in batches for span in batch.spans):
        span.source.resource["deployment.environment.name"] = environment
    if not batches:
        return
    if options["url"] or options["otlp"]:
        _send(batches, options)
        return
    policy = Path(options["policy"]) if options["policy"] else None
    context = open_folder(Path(options["data"]), policy, create=True, redaction_key=options["redaction_key"])
    try:
        backfill.record(context, batches)
    finally:
        context.store.close()


def _send(batches: list[Batch], options: dict[str, str]) -> None:
    url = options["otlp"] or options["url"]
    try:
        if not options["otlp"]:
            found = _fetch(f"{url.rstrip('/')}/api/otlp", None, options["token"])
            url = msgspec.json.decode(found, type=dict[str, str])["url"]
        for batch in batches:
            body = traces_message(batch.spans).SerializeToString()
            _fetch(f"{url.rstrip('/').removesuffix('/v1/traces')}/v1/traces", body, options["token"])
    except (OSError, ValueError, KeyError, msgspec.DecodeError) as error:
        raise CleanstretchError(f"{url} did not take the spans: {error}.") from None


def _fetch(url: str, body: bytes | None, token: str) -> bytes:
    if not url.startswith(("http://", "https://")):
        raise ValueError("it must begin with http:// or https://")
    sent = request.Request(url, body, {"Content-Type": "application/x-protobuf"})
    if token:
        sent.add_unredirected_header("Authorization", f"Bearer {token}")
    with request.urlopen(sent, timeout=TIMEOUT_SECONDS) as response:
        return bytes(response.read())
