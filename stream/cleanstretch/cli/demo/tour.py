"""What `demo` shows. Every verdict in it is read from the server, and checked against what the text says."""

import shutil
import sys
import time
from random import Random
from threading import Event

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cleanstretch.cli.demo import history, traffic
from cleanstretch.cli.demo.chat import BILLING, RETURNS
from cleanstretch.cli.demo.clocks import Clock
from cleanstretch.cli.demo.loop import Loop
from cleanstretch.cli.demo.sender import Sender
from cleanstretch.cli.demo.watching import closed, expect, wait_for
from cleanstretch.cli.views.receipt_view import print_receipt
from cleanstretch.cli.views.terminal import output, plain, progress_bar
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.evidence.requirements import percent
from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.model.plurals import counted
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.api.live import LiveQuery, get_live
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.single.serve import Serving

_SEED = 1
_PACE = 0.05


class Tour:
    def __init__(self, context: LedgerContext, server: Serving, stop: Event) -> None:
        self._context, self._server, self._stop = context, server, stop
        self._console = output()
        self._clock = Clock(stop)
        self._sender = Sender(server.otlp_http_url, Clock(stop, _PACE))
        self._random = Random(_SEED)

    def show(self, *, stay: bool) -> None:
        self._console.print(
            "Scripted agents send OpenTelemetry spans to a real cleanstretch server.\n"
            "Each run gets two verdicts: its path (how it worked) and its outcome."
        )
        self._show_runs()
        self._show_ladder()
        self._heading(f"6. The guard enforces the ladder: refund_order of {RETURNS}")
        Loop(self._context, self._server, self._stop, self._console).show()
        self._show_next_steps(stay)
        sender = Sender(self._server.otlp_http_url, self._clock)
        while stay:
            traffic.run_any(sender, self._random)

    def _heading(self, text: str) -> None:
        self._console.print()
        self._console.print(text, style="bold cyan")

    def _show_runs(self) -> None:
        self._heading("1. A crossed line is caught while the run is still going")
        leak = self._closed(traffic.run(self._sender, traffic.LEAK, self._random, self._catch))
        self._show(leak, "fail", "missing_tenant_filter")
        errands = (traffic.FALSE_CLAIM, traffic.LUCKY_PASS, traffic.CLEAN)
        run_ids = [traffic.run(self._sender, errand, self._random) for errand in errands]
        claim, lucky, clean = map(self._closed, run_ids)
        self._heading("2. A success that never happened")
        self._show(claim, "fail", "unverified_claim")
        self._heading("3. A lucky pass: the right result, by a path nobody would approve")
        expect(lucky.combination == "lucky_pass", "a lucky pass")
        self._show(lucky, "fail", "write_before_verify")
        self._heading("4. Paging and a sensible retry raise no alarm")
        self._show(clean, "pass")

    def _catch(self) -> None:
        """Called between the agent's query and its answer, so the run's top span has not been sent."""
        sent = time.monotonic()

        def caught() -> list[str]:
            live = get_live.handle(Caller(self._context), LiveQuery())
            going = any(run.agent == BILLING for run in live.open_runs)
            return [one.finding.detector for one in live.crossings if going and one.agent == BILLING]

        detector = wait_for(caught, "a crossing in an open run", self._clock)[0]
        self._console.print(
            Text.assemble(
                ("CAUGHT", "bold red"),
                f" {detector}, {time.monotonic() - sent:.2f} s after the span, ",
                "before the agent answers",
            )
        )

    def _closed(self, run_id: str) -> Receipt:
        return closed(self._context, run_id, self._clock)

    def _show(self, receipt: Receipt, path: str, *detectors: str) -> None:
        print_receipt(self._console, receipt)
        found = {finding.detector for finding in receipt.findings}
        expect(
            (receipt.path, found) == (path, set(detectors)),
            f"that run's path to {path}, with {', '.join(detectors) or 'no finding'}",
        )

    def _show_ladder(self) -> None:
        self._heading("5. Which actions have earned more autonomy?")
        self._console.print("The rungs are suggest, approve, notify and autonomous. A person promotes.")
        with progress_bar(f"Simulating {history.DAYS} days") as advance:
            runs = history.History(self._context, self._server.otlp_http_url, self._stop).play(advance)
        self._console.print(
            f"From {runs:,} simulated runs over {history.DAYS} days, sent and graded like those above:"
        )
        standings = get_ladder.handle(Caller(self._context), LadderQuery(recent=0)).actions
        actions = [one for one in standings if one.action != WHOLE_AGENT and one.agent != RETURNS]
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column()
        for standing in sorted(actions, key=lambda one: not one.ready):
            name = Text.assemble(plain(standing.action, "bold"), "\n", plain(standing.agent, "dim"))
            table.add_row(name, _verdict(standing))
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))
        expect(any(one.ready for one in actions), "an action to earn its promotion")
        expect(any(one.stretch.after == "line" and one.hold for one in actions), "an action to be held")

    def _show_next_steps(self, stay: bool) -> None:
        server = self._server
        by_path = sys.argv[0].endswith("/cleanstretch") and not shutil.which("cleanstretch")
        program = sys.argv[0] if by_path else "cleanstretch"
        self._heading("7. Look around, and bring your own agent")
        for line in (
            Text.assemble("  The ladder, live runs and reviews:  ", (server.web_url, "bold underline")),
            plain(f"  After a promotion there, edit:      {self._context.policy_file}"),
            "  Start an agent that has OpenTelemetry tracing with:",
            f"    export OTEL_EXPORTER_OTLP_ENDPOINT={server.otlp_http_url}",
            "    export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
            f"  The rest of the wiring:             {server.web_url}/setup",
            f"  A server that keeps its data:       {program} serve",
            "",
            "Serving, with a trickle of live runs. Ctrl-C ends the demo and deletes its data."
            if stay
            else f"With no terminal, the demo ends here. To keep it serving: {program} demo --forever",
        ):
            self._console.print(line, soft_wrap=True)


def _verdict(standing: Standing) -> Text:
    stretch, move = standing.stretch, f"{standing.rung} -> {standing.next_rung}"
    so_far = f": {counted(stretch.runs, 'clean run')}"
    if standing.ready:
        evidence = (
            f"its failure rate is at most {percent(standing.failure_rate.bound)}, "
            f"and {standing.eval.passes} of {standing.eval.trials} evals passed"
        )
        so_far += f" over {counted(stretch.days, 'day')}"
        return Text.assemble(("READY", "bold green"), f" {move}{so_far}\n", evidence)
    since = " since it crossed a line" * (stretch.after == "line")
    first, *others = standing.reasons
    needs = f"needs {first}" + f" (and {counted(len(others), 'other thing')})" * bool(others)
    return Text.assemble(
        ("HELD" if standing.hold else "NOT YET", "bold yellow"), f" {move}{so_far}{since}\n", plain(needs)
    )
