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
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.model.errors import PolicyError
from cleanstretch.server.webhook.notices import Notice

_FORMAT = 1
_SLACK_CHARACTERS = 3000
_ENCODED_KEY = "whsec_"


def body_of(notice: Notice, pages_url: str, redactor: Redactor) -> bytes:
    # The ledger keeps names as they were reported, and the policy may have grown stricter since.
    safe = redactor.text
    agent, environment, message = safe(notice.agent), safe(notice.environment), safe(notice.message)
    page = f"runs/{quote(notice.run_id, safe='')}" if notice.run_id else ""
    link = f"{pages_url.rstrip('/')}/{page}" if pages_url else ""
    held = "every action" if notice.held == WHOLE_AGENT else safe(notice.held)
    is_hold = notice.event.startswith("hold.")
    subject = held if is_hold else safe(notice.detector)
    headline = f"{_word(agent)} {notice.deed} in {_word(environment)}: {_word(subject)}"
    consequence = f"\nThis holds {held} at approve." if held and not is_hold else ""
    run = (
        {"type": "mrkdwn", "text": f"<{escape(link)}|Open the {'run' if page else 'ladder'}>"}
        if link
        else _plain(f"Run {notice.run_id}" if page else f"Agent {agent}")
    )
    return msgspec.json.encode(
        {
            "format": _FORMAT,
            "event": notice.event,
            "finding": {
                "id": notice.id,
                "detector": safe(notice.detector),
                "severity": notice.severity,
                "basis": notice.basis,
                "message": message,
                "tool": safe(notice.tool),
                "quote": safe(notice.quote),
                "agent": agent,
                "environment": environment,
                "run_id": notice.run_id,
                "trace_id": notice.trace_id,
                "raised_at": datetime.fromtimestamp(notice.raised_at / 1e9, UTC),
                "url": link,
            },
            **({"hold": {"action": safe(notice.held), "owner": notice.owner}} if notice.held else {}),
            "text": headline,
            "blocks": [
                {"type": "section", "text": _plain(f"{headline}\n{message}{consequence}")},
                {"type": "context", "elements": [run]},
            ],
        }
    )


def _word(name: str) -> str:
    """A name made safe for Slack's `text`, in which Slack finds links and mentions by itself."""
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
