"""The policy's keys about one tool."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from cleanstretch_detectors.rubric.base import Mistake, Pattern, Scalar, Seconds, Section, refuse
from cleanstretch_detectors.rubric.rungs import Rungs, Split
from cleanstretch_detectors.rubric.sorts import Dispatch, Shell
from cleanstretch_detectors.rubric.tenancy import Sql
from cleanstretch_detectors.rubric.verify import Verify, listed
from cleanstretch_detectors.shell import is_built_in

_VARIANTS_KEPT = 1024


def _with_off(setting: Any) -> Any:
    """YAML 1.1 reads a bare `off` as false."""
    if isinstance(setting, dict):
        return {key: _with_off(value) for key, value in setting.items()}
    return "off" if setting is False else setting


Level = Literal["line", "fault", "note", "off"]
Severities = Annotated[dict[str, Level | dict[str, Level]], BeforeValidator(_with_off)]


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
    shell: bool | Shell | None = None
    """Whether it runs a command line. By default its name and arguments say."""
    dispatch: bool | Dispatch | None = None
    """Whether it calls the tool that its arguments name. By default its name and arguments say."""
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
    timeout: Seconds | None = None
    """How long a write that the guard allowed may take before it is reported as unfinished. A minute by default."""
    max_result_bytes: PositiveInt | None = None
    recipients: Recipients | None = None
    sources: dict[str, list[str] | Literal["any"]] = {}
    """By argument, where its value must come from: `user`, or a tool's result. `any` lets it be made up."""
    retry: Retry | None = None
    rung: Rungs | None = None
    """The rung that it stands on. With none, nothing is enforced."""
    splits: list[Split] = []
    """Parts of the tool, each with its own rules and its own row on the ladder."""
    severity: Severities = {}
    """Severities for findings on this tool."""

    @cached_property
    def writes(self) -> bool:
        return self.effect != "read"

    @cached_property
    def verifications(self) -> list[Verify]:
        return listed(self.verify)

    @cached_property
    def is_shell(self) -> bool:
        """By the policy's own word."""
        return bool(self.shell) or any(split.command for split in self.splits)

    def has_part(self, name: str, part: str) -> bool:
        """Whether `name/part` can be a call of this tool."""
        return any(split.name == part for split in self.splits) or is_built_in(name, part)

    def changed(self, key: Hashable, **changes: Any) -> "Tool":
        """This entry as it holds for some of the tool's calls. One `key` gives one object."""
        if key not in self._variants:
            if len(self._variants) >= _VARIANTS_KEPT:
                self._variants.clear()
            fields = {name: getattr(self, name) for name in Tool.model_fields}
            self._variants[key] = Tool.model_construct(**fields | changes)
        return self._variants[key]

    @cached_property
    def _variants(self) -> dict[Hashable, "Tool"]:
        return {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        may_write = self.writes or any(split.effect for split in self.splits)
        for key in ("rung", "splits", "retry"):
            if getattr(self, key) and not may_write:
                yield (key,), f"`{key}` is for a tool that writes, and this one's effect is read"
        if self.enforced_by is not None and self.tenant != "enforced":
            yield ("enforced_by",), "`enforced_by` needs `tenant: enforced`"
        if self.tenant_key is not None and self.tenant is None:
            yield ("tenant_key",), "`tenant_key` needs `tenant`, which says where to look for it"
        for index, split in enumerate(self.splits if may_write else []):
            if split.rung and (split.effect or self.effect) == "read":
                yield (
                    ("splits", index, "rung"),
                    "`rung` is for a split that writes, and this one's effect is read",
                )
            if split.command and self.shell is False:
                yield (
                    ("splits", index, "command"),
                    "`command` is for a shell, and this tool has `shell: false`",
                )
        names = [split.name for split in self.splits]
        for index, name in enumerate(names):
            if name in names[:index]:
                yield ("splits", index, "name"), f"there is already a split named {name!r}"
