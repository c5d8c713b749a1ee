"""The policy's keys about checks of the end state."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from cleanstretch.model import limits
from cleanstretch.model.policy import connections, probe_syntax
from cleanstretch.model.policy.connections import HTTP, ByEnvironment
from cleanstretch.model.policy.probe_syntax import Reference, parse_reference
from cleanstretch_detectors.rubric.base import Mistake, Name, Scalar, Seconds, Section, refuse

POSTGRES = ("postgresql", "postgres")
SQLITE = ("sqlite",)
_HEADER = re.compile(r"[A-Za-z0-9_-]+")


def _checked_reference(text: str) -> str:
    parse_reference(text)
    return text


References = dict[str, Annotated[str, AfterValidator(_checked_reference)]]


class Target(Section):
    url: ByEnvironment
    """`https://`, `postgresql://` or `sqlite:///`, with `${NAME}` for an environment variable. It may differ by
    environment. Where there is none, the target's probes do not run."""
    headers: dict[str, ByEnvironment] = {}
    """For HTTP. Write a secret as `${NAME}`."""
    timeout: Seconds = 10
    """For one attempt of a probe."""
    delay: Seconds | None = None
    """How long after the run closes the first attempt is made."""
    retry_for: Seconds = 30
    """How long a probe that fails or cannot run is tried again, for a system that shows a write late."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        yield from connections.mistakes_in(self.url, _target_problem, "url")
        for name, value in self.headers.items():
            if not _HEADER.fullmatch(name):
                yield ("headers", name), "this is not a header's name"
            problem = connections.secret_problem if connections.is_secret_name(name) else lambda _: ""
            yield from connections.mistakes_in(value, problem, "headers", name)


def _target_problem(url: str) -> str:
    scheme = connections.scheme_of(url)
    if scheme in HTTP and set(url) & set("?#"):
        return "a query belongs in the probe's `get`"
    if scheme in SQLITE and not url.lower().startswith("sqlite:///"):
        return "write sqlite:///relative/path or sqlite:////absolute/path"
    return connections.url_problem(url, HTTP + POSTGRES + SQLITE)


class Probe(Section):
    target: str
    """One of `targets`."""
    after: str | None = None
    """The tool whose calls it checks. With none, it checks every run once."""
    draft: bool = False
    """Check that tool's drafts, and not its real calls."""
    job: str | None = None
    """Only for runs with this `cleanstretch.job`."""
    get: str | None = None
    """A path and query under the target's URL, with `{name}` for each of `values`."""
    sql: str | None = None
    """One SELECT statement, with `:name` for each of `values`."""
    values: References = {}
    """Where each parameter comes from, such as `arguments.order_id` or `result.id`."""
    records: str | None = None
    """The field of the JSON response that holds the records. By default the response itself."""
    count: int = Field(1, ge=0, le=limits.PROBE_RECORDS)
    """Exactly this many records must exist."""
    equals: dict[str, Scalar | list[Scalar]] = {}
    """Fields that every record must have. A list gives the values that are good."""
    matches: References = {}
    """Fields that must equal a value of the run, such as `title: arguments.title`."""
    unchanged: References = {}
    """Fields that must be as an earlier read saw them, such as `owner: get_ticket.result.owner`."""

    @property
    def compared_fields(self) -> list[str]:
        return [*self.equals, *self.matches, *self.unchanged]

    def references(self) -> Iterator[tuple[tuple[str, str], Reference]]:
        for key in ("values", "matches", "unchanged"):
            yield from (((key, name), parse_reference(text)) for name, text in getattr(self, key).items())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, [*self._request_mistakes(), *self._other_mistakes()])
        return self

    def _request_mistakes(self) -> Iterator[Mistake]:
        if self.get is not None and self.sql is None:
            key, problem = "get", probe_syntax.path_problem(self.get)
            parameters = probe_syntax.PATH_PARAMETER.findall(self.get)
        elif self.sql is not None and self.get is None:
            key, problem = "sql", probe_syntax.sql_problem(self.sql)
            parameters = probe_syntax.sql_parameters(self.sql)
        else:
            yield (), "give either `get` or `sql`"
            return
        if problem:
            yield (key,), problem
            return
        for name in parameters:
            if name not in self.values:
                yield (key,), f"`values` does not say where {name!r} comes from"
        for name in self.values:
            if name not in parameters:
                written = f"{{{name}}}" if key == "get" else f":{name}, outside quotes"
                yield ("values", name), f"`{key}` does not use it; write {written}"

    def _other_mistakes(self) -> Iterator[Mistake]:
        if self.records is not None and self.sql is not None:
            yield ("records",), "`records` is for `get`; the records of `sql` are its rows"
        if self.draft and not self.after:
            yield ("draft",), "`draft` needs `after`, the tool that drafts"
        if self.count == 0 and (self.equals or self.matches or self.unchanged):
            yield ("count",), "with no record, there are no fields to compare"
        for path, reference in self.references():
            if path[0] == "unchanged" and not reference.tool:
                yield path, "name the read that saw it before, like get_ticket.result.owner"
            elif reference.part != "run" and not (reference.tool or self.after):
                yield path, f"add `after`, or name the tool, like create_ticket.{reference.part}.id"


class Outcomes(Section):
    targets: dict[Name, Target] = {}
    """The systems that probes look at."""
    probes: dict[Name, Probe] = {}
    """Looks at the end state after a run. Each gives a check of its name."""
    checkpoints: list[str] = []
    """Names of checks, in the workflow's order. A run that has one of them needs all of them to pass."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        for name, probe in self.probes.items():
            if probe.target not in self.targets:
                known = ", ".join(self.targets) or "none"
                yield (
                    ("probes", name, "target"),
                    f"there is no target {probe.target!r}; `targets` has {known}",
                )
                continue
            key, schemes = ("get", HTTP) if probe.get else ("sql", POSTGRES + SQLITE)
            for _, url in connections.each_value(self.targets[probe.target].url):
                if (scheme := connections.scheme_of(url)) and scheme not in schemes:
                    yield ("probes", name, key), f"`{key}` cannot be used on a {scheme}:// target"
        for index, name in enumerate(self.checkpoints):
            if name in self.checkpoints[:index]:
                yield ("checkpoints", index), f"there is already a checkpoint named {name!r}"
