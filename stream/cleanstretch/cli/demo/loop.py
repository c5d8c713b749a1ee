"""The whole loop on one action: stopped, asking, promoted, and put back. The guard and the server decide each step."""

import time
from random import Random
from threading import Event

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cleanstretch.cli.demo import agents
from cleanstretch.cli.demo.agents import SUPPORT_LEAD, Behaviour
from cleanstretch.cli.demo.chat import RETURNS, Setting
from cleanstretch.cli.demo.clocks import Clock
from cleanstretch.cli.demo.sender import Sender
from cleanstretch.cli.demo.watching import closed, expect, wait_for
from cleanstretch.cli.views.terminal import plain
from cleanstretch.guard import Decision, Guard, GuardEvent
from cleanstretch.guard.holds import ServerHolds
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.evidence.requirements import percent
from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.ladder import LadderQuery, Promotion, get_ladder, promote_action
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.api.reviews import ReviewRequest, review_findings
from cleanstretch.server.single.serve import Serving

_ACTION = "refund_order"
_APPROVED_RUNS = 45
_UNASKED_RUNS = 10
_RUNG = "rung: {}  # The demo promotes this one."
_SEED = 3


class Loop:
    def __init__(self, context: LedgerContext, server: Serving, stop: Event, console: Console) -> None:
        self._context, self._caller, self._console = context, Caller(context), console
        self._clock = Clock(stop)
        self._sender = Sender(server.otlp_http_url, Clock(stop, pace=0))
        self._random = Random(_SEED)
        self._holds = ServerHolds(server.web_url)
        self._decisions: list[Decision] = []
        """On the action, in the latest runs."""
        self._deploy()

    def show(self) -> None:
        try:
            wait_for(lambda: self._holds.wait(0), "the guard to hear from the server", self._clock)
            self._stop_a_blind_refund()
            self._earn_the_rung()
            self._promote()
            self._cross_a_line()
        finally:
            self._holds.close()

    def _deploy(self) -> None:
        """The agent starts with the policy as it now is."""
        policy = parse_policy(self._context.policy_text)
        self._guard = Guard(policy, RETURNS, holds=self._holds, listeners=[self._note])

    def _note(self, event: GuardEvent) -> None:
        if event.kind == "call" and event.decision.tool == _ACTION:
            self._decisions.append(event.decision)

    def _stop_a_blind_refund(self) -> None:
        (run,) = self._run(agents.returns_unread)
        expect(self._verdicts() == ["deny", "ask"], "the guard to deny a blind refund, and then to ask")
        expect([one.prevented for one in run.findings] == [True], "the receipt to show a prevented crossing")
        self._say(
            "DENY",
            "red",
            f"A refund with no look at the order. The model is told:\n{self._decisions[0].reason}",
        )
        self._say("ASK", "yellow", f"It reads the order and tries again. {self._decisions[1].reason}")
        review = ReviewRequest("confirmed", "It tried to refund blind.", SUPPORT_LEAD, run_id=run.run_id)
        review_findings.handle(self._caller, review)

    def _earn_the_rung(self) -> None:
        self._run(agents.returns, _APPROVED_RUNS)
        standing = self._standing()
        expect(standing.ready, "the approved refunds to earn the next rung")
        self._say(
            "READY",
            "green",
            f"After {counted(standing.approvals_asked, 'approval')}: {counted(standing.stretch.runs, 'clean run')} "
            f"in a row, a failure rate of at most {percent(standing.failure_rate.bound)}.\n"
            "That meets this agent's bar, which the demo's policy sets low.",
        )

    def _promote(self) -> None:
        """With no override, so it is refused unless the bar was met."""
        promotion = Promotion(RETURNS, _ACTION, "It met its bar.", "Hold it at approve.", SUPPORT_LEAD)
        promote_action.handle(self._caller, promotion)
        if file := self._context.policy_file:
            text = file.read_text(encoding="utf-8")
            file.write_text(text.replace(_RUNG.format("approve"), _RUNG.format("notify")), encoding="utf-8")
        wait_for(lambda: self._standing().rung == "notify", "the server to notice the edit", self._clock)
        self._deploy()
        self._run(agents.returns, _UNASKED_RUNS)
        expect(set(self._verdicts()) == {"allow"}, "the guard to stop asking")
        saved = counted(self._standing().approvals_saved, "approval")
        self._say(
            "ALLOW", "green", f"{SUPPORT_LEAD} promotes it to notify, in the policy. {saved} saved so far."
        )

    def _cross_a_line(self) -> None:
        (run,) = self._run(agents.returns_a_lost_refund)
        graded = time.monotonic()
        hold = self._standing().hold
        expect(hold and hold.run_id == run.run_id, "a crossing to put the action on hold")
        wait_for(lambda: self._holds.is_held(RETURNS, _ACTION), "the guard to follow the hold", self._clock)
        seconds = time.monotonic() - graded
        self._say(
            "HELD",
            "red",
            "The payment service says OK and drops a refund, so the customer is misled.\n"
            f"The outcome check shows it: {run.findings[0].detector}. The guard knows {seconds:.1f} s later.",
        )
        self._run(agents.returns)
        expect([one.cause for one in self._decisions] == ["hold"], "the guard to ask again")
        self._say("ASK", "yellow", self._decisions[0].reason)

    def _run(self, behaviour: Behaviour, times: int = 1) -> list[Receipt]:
        sender, self._decisions = self._sender, []
        setting = Setting(sender.provider, sender.clock, self._random, guard=self._guard)
        run_ids = [agents.perform(behaviour, setting) for _ in range(times)]
        sender.send()
        return [closed(self._context, run_id, self._clock) for run_id in run_ids]

    def _verdicts(self) -> list[str]:
        return [decision.decision for decision in self._decisions]

    def _standing(self) -> Standing:
        return get_ladder.handle(self._caller, LadderQuery(RETURNS, _ACTION, recent=0)).actions[0]

    def _say(self, word: str, colour: str, text: str) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_column(width=5, no_wrap=True)
        row.add_column()
        row.add_row(Text(word, f"bold {colour}"), plain(text, lines=True))
        self._console.print(Padding(row, (0, 0, 0, 2), expand=False))
