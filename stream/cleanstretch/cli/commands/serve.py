"""The commands `serve` and `token`."""

import asyncio
import gc
from contextlib import closing
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from cleanstretch.cli.options import server as options
from cleanstretch.cli.options.connection import DEFAULT_DATA, DataOption, PolicyOption, RedactionKeyOption
from cleanstretch.cli.views.terminal import errors
from cleanstretch.grading.engine import Timing
from cleanstretch.grading.processes import usual_count
from cleanstretch.ledger.context import LedgerContext, open_ledger
from cleanstretch.ledger.storage.places import REDIS_PREFIX, Place
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch.server.listening.access import mint_token
from cleanstretch.server.listening.settings import Listening

if TYPE_CHECKING:
    from cleanstretch.server.single.links import Processes

_TIMING = Timing()


def serve(
    policy: PolicyOption = None,
    data: DataOption = DEFAULT_DATA,
    ledger: Annotated[
        str | None,
        options.option("ledger", "A postgresql:// or redis:// URL, in place of --data.", metavar="URL"),
    ] = None,
    redis_prefix: options.RedisPrefix = REDIS_PREFIX,
    workers: Annotated[
        int | None,
        options.option(
            "workers", "Processes that grade. By default, one for each core.", min=1, max=256, metavar="N"
        ),
    ] = None,
    host: options.Host = Listening.host,
    otlp_http_port: options.OtlpHttpPort = Listening.otlp_http_port,
    otlp_grpc_port: options.OtlpGrpcPort = Listening.otlp_grpc_port,
    web_port: options.WebPort = Listening.web_port,
    tokens: options.TokensFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    allow_unauthenticated: options.AllowUnauthenticated = False,
    redaction_key: RedactionKeyOption = None,
    replace_redaction_key: options.ReplaceKey = False,
    close_grace: options.CloseGrace = _TIMING.close_grace,
    reorder_grace: options.ReorderGrace = _TIMING.reorder_grace,
    idle_timeout: options.IdleTimeout = _TIMING.idle_timeout,
) -> None:
    """Receive spans over OTLP, grade runs as they go, and serve the pages, the API and the metrics."""
    from cleanstretch.server.single.links import Processes
    from cleanstretch.server.single.serve import sole_server, sole_server_of

    ports = (otlp_http_port, otlp_grpc_port, web_port)
    listening = options.listening_from(host, ports, tokens, tls_cert, tls_key, allow_unauthenticated)
    if policy:
        load_policy(policy)  # A bad policy stops it before any folder is made.
    place = Place.of(ledger, redis_prefix) if ledger else Place("SQLite", str(data))
    workers = workers or usual_count()
    processes = Processes(workers, place) if workers > 1 else None
    context = open_ledger(place, policy, redaction_key, replace_redaction_key)
    with closing(context.store), sole_server(place.folder) if place.folder else sole_server_of(context.store):
        asyncio.run(_run(context, listening, Timing(close_grace, reorder_grace, idle_timeout), processes))


async def _run(
    context: LedgerContext, listening: Listening, timing: Timing, processes: "Processes | None"
) -> None:
    from cleanstretch.server.runtime.lifecycle import stop_requested
    from cleanstretch.server.single.serve import serving

    log = options.start_logging()
    stop = stop_requested()
    async with serving(context, listening, timing, processes) as server:
        gc.freeze()  # What start-up made is kept for good, so the collector need not visit it.
        server.policy.reload_on_hangup()
        if not context.policy_file:
            log.warning(
                "No --policy was given, so %s.",
                "the one last served here applies"
                if context.policy_text
                else "only detectors that need none run",
            )
        if processes:
            log.info("%d workers grade.", processes.workers)
        log.info("OTLP/HTTP on %s", server.otlp_http_url)
        log.info("OTLP/gRPC on %s", server.otlp_grpc_url)
        log.info("Pages, API and metrics on %s", server.web_url)
        server.crashed.add_done_callback(lambda _: stop.set())
        await stop.wait()
    log.info("Stopped. Open runs carry on at the next start.")


class Right(StrEnum):
    INGEST = "ingest"
    READ = "read"
    REVIEW = "review"


def token(
    name: Annotated[
        str, typer.Argument(help="Who holds it. Reviews and promotions are recorded under this name.")
    ],
    rights: Annotated[
        list[Right], typer.Argument(help="Any of ingest, read and review.", case_sensitive=False)
    ],
) -> None:
    """Make a token. Prints its secret, once, and the entry for the tokens file, which holds only a digest."""
    secret, digest = mint_token()
    entry = {"name": name, "rights": [right.value for right in rights], "sha256": digest}
    print(yaml_text({"version": 1, "tokens": [entry]}), end="")
    errors().print(f"The secret, which is not stored anywhere: {secret}", soft_wrap=True)
