"""The policy's keys about the webhook that carries findings."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, Self

from pydantic import model_validator

from cleanstretch.model.policy import connections
from cleanstretch.model.policy.connections import HTTP, ByEnvironment
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.rubric.base import Mistake, Seconds, Section, refuse


class Webhook(Section):
    url: ByEnvironment
    """Where findings are posted, with `${NAME}` for an environment variable. It may differ by environment.
    Findings from `eval` are sent only if it is named."""
    secret: ByEnvironment | None = None
    """The signing key, as `${NAME}`. Slack needs none."""
    severities: list[Literal["line", "fault"]] = ["line"]
    failed_outcomes: bool = True
    """Whether to post when a run's outcome becomes `fail`."""
    prevented: bool = False
    """Whether to post findings about calls that the guard stopped."""
    holds: bool = True
    """Whether to post, to production's URL, when a hold is placed or lifted."""
    notify: Literal["guarded", "all", "none"] = "guarded"
    """Which calls at the rung `notify` are posted when their run closes: by default, those that a guard allowed."""
    absence_wait: Seconds = 60
    """How long a finding that a late span could clear is held. Keep it above your exporters' longest delay."""
    pages_url: str | None = None
    """Where people reach the pages. With it, a message links to its run."""

    def url_for(self, environment: str) -> str | None:
        if environment == "eval" and not (isinstance(self.url, dict) and "eval" in self.url):
            return None
        return for_environment(self.url, environment)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        web_address = partial(connections.url_problem, schemes=HTTP)
        yield from connections.mistakes_in(self.url, web_address, "url")
        if self.secret is not None:
            yield from connections.mistakes_in(self.secret, connections.secret_problem, "secret")
        if self.pages_url is not None:
            yield from connections.mistakes_in(self.pages_url, web_address, "pages_url")
