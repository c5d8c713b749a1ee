"""One body for your own receiver and for Slack, signed as Standard Webhooks describes."""

import base64
import binascii
import hmac
import re
from datetime import UTC, datetime
from html import escape
from typing import Any
from urllib.parse import quote

import msgspec

from cleanstretch.ingest.redaction import Redactor
from cleanstretch.ledger.tables.findings import basis_of
from cleanstretch.ledger.tables.records import RaisedFinding
from cleanstretch.model.errors import PolicyError

_FORMAT = 1
_SLACK_CHARACTERS = 3000
_ENCODED_KEY = "whsec_"


def body_of(raised: RaisedFinding, pages_url: str, redactor: Redactor) -> bytes:
    # The ledger keeps names as they were reported, and the policy may have grown stricter since.
    finding, safe = raised.finding, redactor.text
    agent, environment, message = safe(raised.agent), safe(raised.environment), safe(finding.message)
    link = f"{pages_url.rstrip('/')}/runs/{quote(raised.run_id, safe='')}" if pages_url else ""
    did = "crossed a line" if finding.severity == "line" else "made a fault"
    headline = f"{_word(agent)} {did} in {_word(environment)}: {_word(finding.detector)}"
    run = (
        {"type": "mrkdwn", "text": f"<{escape(link)}|Open the run>"}
        if link
        else _plain(f"Run {raised.run_id}")
    )
    return msgspec.json.encode(
        {
            "format": _FORMAT,
            "event": "finding.raised",
            "finding": {
                "id": finding.id,
                "detector": finding.detector,
                "severity": finding.severity,
                "basis": basis_of(finding),
                "message": message,
                "tool": safe(finding.tool),
                "quote": safe(finding.quote),
                "agent": agent,
                "environment": environment,
                "run_id": raised.run_id,
                "trace_id": raised.trace_id,
                "raised_at": datetime.fromtimestamp(raised.raised_at / 1e9, UTC),
                "url": link,
            },
            "text": headline,
            "blocks": [
                {"type": "section", "text": _plain(f"{headline}\n{message}")},
                {"type": "context", "elements": [run]},
            ],
        }
    )


def _word(name: str) -> str:
    """Slack finds links and mentions in `text` by itself, so only what can be neither goes there."""
    return re.sub(r"[^\w -]", "-", name)


def _plain(text: str) -> dict[str, Any]:
    escaped = escape(text, quote=False)
    if len(escaped) > _SLACK_CHARACTERS:
        escaped = re.sub(r"&[a-z]*$", "", escaped[: _SLACK_CHARACTERS - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def headers_of(message_id: str, seconds: int, body: bytes, secret: str) -> dict[str, str]:
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(seconds),
    }
    if secret:
        signature = hmac.digest(_key(secret), f"{message_id}.{seconds}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    return headers


def _key(secret: str) -> bytes:
    if not secret.startswith(_ENCODED_KEY):
        return secret.encode()
    encoded = secret.removeprefix(_ENCODED_KEY).rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except binascii.Error:
        raise PolicyError(f"The secret begins with {_ENCODED_KEY}, but the rest is not base64.") from None
