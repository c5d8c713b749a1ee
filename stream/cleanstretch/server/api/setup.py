"""What `doctor`, `init` and the Setup page ask of a ledger."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from cleanstretch.evals.onboarding.doctor import Diagnosis, diagnose
from cleanstretch.evals.onboarding.draft import draft_policy
from cleanstretch.evals.onboarding.survey import survey_runs
from cleanstretch.evals.onboarding.unused import Unused, unused_in_ledger
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import find_runs, indexed_values
from cleanstretch.model.errors import NotFoundError
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.operation import Caller, operation

_RUNS_DIAGNOSED = 200
_RUNS_PER_AGENT = 500
_AGENTS = 50
_PAGE = 100


class AgentQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    """Only this agent's runs."""


class Checkup(Struct):
    agents: list[Diagnosis]
    unused: list[Unused]


class PolicyDraft(Struct):
    policy: str
    """As YAML."""
    runs: int


@operation("GET", "/api/doctor", "read")
def get_checkup(caller: Caller, query: AgentQuery) -> Checkup:
    """What the latest 200 runs lack, and what came lately and made no run."""
    context = caller.context
    runs = islice(_newest_first(context, query.agent), _RUNS_DIAGNOSED)
    return Checkup(diagnose(runs, context.ledger.policy), unused_in_ledger(context))


@operation("GET", "/api/policy-draft", "read")
def get_policy_draft(caller: Caller, query: AgentQuery) -> PolicyDraft:
    """A policy drafted from each agent's latest 500 runs. Nothing is changed."""
    context = caller.context
    agents = [query.agent] if query.agent else indexed_values(context.store, "agent", _AGENTS)
    runs = (run for agent in agents for run in islice(_newest_first(context, agent), _RUNS_PER_AGENT))
    surveys = survey_runs(runs, query.agent or None)
    if not surveys:
        whose = f" of the agent {query.agent!r}" if query.agent else ""
        raise NotFoundError(f"No run{whose} has closed yet. `cleanstretch doctor` says what has come.")
    return PolicyDraft(draft_policy(surveys), sum(survey.runs for survey in surveys.values()))


def _newest_first(context: LedgerContext, agent: str) -> Iterator[Receipt]:
    cursor: str | None = ""
    while cursor is not None:
        page = find_runs(context.store, RunFilter(agent=agent), limit=_PAGE, cursor=cursor)
        yield from page.runs
        cursor = page.next
