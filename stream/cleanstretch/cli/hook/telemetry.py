"""Keeps a turn from counting twice when the agent's own telemetry reaches the same server as its hooks.

The two share no trace id, and a hook cannot see where telemetry ends up, so the server is asked.
"""

import tomllib
from pathlib import Path

from cleanstretch.cli.hook.recording import TIMEOUT_SECONDS
from cleanstretch.cli.options.connection import Server
from cleanstretch.ingest.dialects.values import as_object
from cleanstretch.ingest.inputs.sessions.turn import Turn
from cleanstretch.server.api.runs import TurnMoment, has_turn

WAIT_SECONDS = 15.0
"""Exporters send every five seconds, a Collector may batch again, and a run closes after two more."""


def may_report_too(options: dict[str, str]) -> bool:
    if not options["url"] or options["no-record"]:
        return False
    if not options["codex_home"]:
        return bool(options["tracing"])
    try:
        settings = tomllib.loads(Path(options["codex_home"], "config.toml").read_text())
    except (OSError, ValueError):
        return False
    return any(
        as_object(settings.get("otel")).get(key, "none") != "none" for key in ("exporter", "trace_exporter")
    )


def unreported(turns: list[Turn], options: dict[str, str]) -> list[Turn]:
    """A sub-agent's turn goes with the one that it worked for. Raises CleanstretchError."""
    server = Server(options["url"], options["token"], TIMEOUT_SECONDS)
    reported = {
        turn.key
        for turn in turns
        if turn.conversation
        and not turn.sub_agent
        and server(
            has_turn, TurnMoment(turn.conversation, (turn.start + (turn.end or turn.start)) // 2)
        ).found
    }
    return [turn for turn in turns if turn.key not in reported]
