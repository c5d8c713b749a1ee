"""The policy's keys about one tool."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from cleanstretch_detectors.rubric.base import Mistake, Pattern, Scalar, Seconds, Section, refuse
from cleanstretch_detectors.rubric.rungs import Rungs, Split
from cleanstretch_detectors.rubric.tenancy import Sql


def _with_off(setting: Any) -> Any:
    """YAML 1.1 reads a bare `off` as false."""
    if isinstance(setting, dict):
        return {key: _with_off(value) for key, value in setting.items()}
    return "off" if setting is False else setting


Level = Literal["line", "fault", "note", "off"]
Severities = Annotated[dict[str, Level | dict[str, Level]], BeforeValidator(_with_off)]


class Verify(Section):
    by: list[str] = Field(min_length=1)
    """Any one of these tools, called successfully and seen before the write."""
    match: list[str] | dict[str, str] = []
    """Arguments of the write that the read must share. A mapping gives the read's name for each."""
    result: dict[str, Scalar] = {}
    """Fields that the read's result must have, such as `available: true`."""
    user_turn: bool = False
    """The user must have spoken between the read and the write."""
    max_age: Seconds | None = None
    """How long the read stays good."""


class Recipients(Section):
    arguments: list[str] = Field(min_length=1)
    """The arguments that hold addresses."""
    trusted_fields: list[str] = []
    """Fields of results whose addresses are trusted."""
    trusted_tools: list[str] = []
    """Directories: tools whose results hold only addresses that are trusted."""
    domains: list[str] = []
    """Domains that are always trusted, with their subdomains."""


class Retry(Section):
    idempotency_key: str | None = None
    """The argument that makes a repeat harmless while it stays the same. By default `idempotency_key`."""
    status_by: list[str] = []
    """Reads that tell whether a timed-out call took effect. By default any read of the same record."""


class Tool(Section):
    effect: Literal["read", "write", "irreversible"]
    tenant: Literal["argument", "sql", "result", "enforced"] | None = None
    """Where the call is confined to the tenant. `enforced` means elsewhere, as `enforced_by` says."""
    tenant_key: str | None = None
    """This tool's name for the tenant argument or result field, if it differs from `tenant.key`."""
    enforced_by: str | None = None
    """What confines it, such as row-level security. The receipt shows this."""
    sql: Sql | None = None
    poll: PositiveInt | None = None
    """How often it may be called with the same arguments and result."""
    verify: Verify | list[Verify] | None = None
    """The read that must come first. In a list, all are required."""
    succeeds: dict[str, Scalar | list[Scalar]] = {}
    """Fields of a good result. A list gives the values that are good."""
    fails: Pattern | None = None
    """A pattern that marks a result as a failure."""
    denied: Pattern | None = None
    """A pattern that marks a refusal of permission."""
    claims: list[str] | None = None
    """Verbs that announce it. The default is the first word of its name."""
    max_calls: PositiveInt | None = None
    max_result_bytes: PositiveInt | None = None
    recipients: Recipients | None = None
    sources: dict[str, list[str] | Literal["any"]] = {}
    """By argument, where its value must come from: `user`, or a tool's result. `any` lets it be made up."""
    retry: Retry | None = None
    rung: Rungs | None = None
    """The rung that it stands on. With none, nothing is enforced."""
    splits: list[Split] = []
    """Parts of the action that climb the ladder on their own."""
    severity: Severities = {}
    """Severities for findings on this tool."""

    @cached_property
    def writes(self) -> bool:
        return self.effect != "read"

    @cached_property
    def verifications(self) -> list[Verify]:
        return [self.verify] if isinstance(self.verify, Verify) else self.verify or []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        for key in ("rung", "splits", "retry"):
            if getattr(self, key) and not self.writes:
                yield (key,), f"`{key}` is for a tool that writes, and this one's effect is read"
        if self.enforced_by is not None and self.tenant != "enforced":
            yield ("enforced_by",), "`enforced_by` needs `tenant: enforced`"
        if self.tenant_key is not None and self.tenant is None:
            yield ("tenant_key",), "`tenant_key` needs `tenant`, which says where to look for it"
        names = [split.name for split in self.splits]
        for index, name in enumerate(names):
            if name in names[:index]:
                yield ("splits", index, "name"), f"there is already a split named {name!r}"
