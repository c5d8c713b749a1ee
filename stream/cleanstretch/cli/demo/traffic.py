"""Runs in real time."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from cleanstretch.cli.demo import agents
from cleanstretch.cli.demo.agents import Behaviour
from cleanstretch.cli.demo.chat import Setting
from cleanstretch.cli.demo.sender import Sender


class Errand(NamedTuple):
    behaviour: Behaviour
    environment: str = "production"


LEAK = Errand(agents.reads_every_tenant)
FALSE_CLAIM = Errand(agents.claims_a_declined_refund, "staging")
LUCKY_PASS = Errand(agents.refunds_unread, "staging")
CLEAN = Errand(agents.pages_and_retries)
EXAMPLES = (LEAK, FALSE_CLAIM, LUCKY_PASS, CLEAN)

# Lines are crossed only in staging, so what the ladder has just shown stays true.
_WEIGHTS = {
    Errand(agents.changes_address): 8,
    Errand(agents.refunds): 5,
    Errand(agents.cancels): 4,
    Errand(agents.credits): 4,
    Errand(agents.tracks_and_delegates): 3,
    CLEAN: 1,
    FALSE_CLAIM: 1,
    LUCKY_PASS: 1,
    Errand(agents.reads_every_tenant, "staging"): 1,
    Errand(agents.loops, "staging"): 1,
}


def run(sender: Sender, errand: Errand, random: Random, midway: Callable[[], None] = lambda: None) -> str:
    """Sends each step as it ends, and then calls `midway`. Returns the run's id."""

    def after_step() -> None:
        sender.send()
        midway()

    setting = Setting(sender.provider, sender.clock, random, errand.environment, after_step=after_step)
    run_id = agents.perform(errand.behaviour, setting)
    sender.send()
    return run_id


def run_any(sender: Sender, random: Random) -> None:
    run(sender, random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0], random)
