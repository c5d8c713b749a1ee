"""The filters on runs. A field added here becomes a parameter of the API, a field of the page and an option."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from msgspec import Meta, Struct, structs

from cleanstretch.model.errors import InputError

SET = "true"
"""A flag's value in a form and in the index."""
_QUERY_CHARACTERS = 2000
_Verdict = Literal["", "pass", "fail", "unknown"]


class RunFilter(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A run must match every field that is not empty."""

    q: Annotated[
        str,
        Meta(
            title="Search",
            description="Runs that hold all these words or values, in any letter case. Quote a phrase.",
            max_length=_QUERY_CHARACTERS,
        ),
    ] = ""
    agent: Annotated[str, Meta(description="Runs of this agent.")] = ""
    environment: Annotated[str, Meta(description="Runs in this environment.")] = ""
    release: Annotated[str, Meta(description="Runs of this release.")] = ""
    path: Annotated[_Verdict, Meta(description="Runs whose path has this verdict.")] = ""
    outcome: Annotated[_Verdict, Meta(description="Runs whose outcome has this verdict.")] = ""
    detector: Annotated[str, Meta(description="Runs with a finding of this detector.")] = ""
    tool: Annotated[str, Meta(description="Runs that called this tool.")] = ""
    status: Annotated[
        Literal["", "ok", "error", "denied", "unknown", "bad_arguments"],
        Meta(title="Call status", description="Runs with a call that ended so: of `tool`, if that is given."),
    ] = ""
    conversation: Annotated[str, Meta(description="Runs with this conversation id.")] = ""
    tenant: Annotated[str, Meta(description="Runs for this tenant.")] = ""
    cause: Annotated[str, Meta(description="Runs behind one cause in a report, by its `cause`.")] = ""
    crashed: Annotated[bool, Meta(description="Only runs that crashed.")] = False
    prevented: Annotated[
        bool, Meta(description="Only runs in which the guard stopped a line or a fault.")
    ] = False
    since: Annotated[
        datetime | None,
        Meta(title="From (UTC)", description="Runs that began then or later. UTC by default."),
    ] = None
    until: Annotated[
        datetime | None,
        Meta(title="To (UTC)", description="Runs that began earlier. A date alone includes its day."),
    ] = None

    def period(self) -> tuple[int, int]:
        """`since` and `until` in Unix nanoseconds, with 0 for an open end."""
        return _nanoseconds(self.since), _nanoseconds(self.until)


class FilterField(NamedTuple):
    """What a form or a command needs to offer one filter."""

    name: str
    label: str
    description: str
    choices: tuple[str, ...]
    is_time: bool
    is_flag: bool

    def parse(self, typed: str) -> Any:
        """As people type it: a choice in any letter case, and a time without its seconds or its zone."""
        if self.is_flag:
            if typed.lower() not in (SET, "false"):
                raise InputError(f"`{self.name}` must be true or false, not {typed!r}.")
            return typed.lower() == SET
        if self.is_time:
            try:
                moment = datetime.fromisoformat(typed.strip())
                with suppress(ValueError):  # It has a time of day.
                    if self.name == "until" and date.fromisoformat(typed.strip()):
                        moment += timedelta(1)
                return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            except (ValueError, OverflowError):
                raise InputError(
                    f"`{self.name}` must be a time such as 2026-03-01T09:30, not {typed!r}."
                ) from None
        if self.name == "q" and len(typed) > _QUERY_CHARACTERS:
            raise InputError(f"A search can have {_QUERY_CHARACTERS:,} characters at most.")
        if self.choices and typed.lower() not in self.choices:
            *others, last = self.choices
            raise InputError(f"`{self.name}` must be {', '.join(others)} or {last}, not {typed!r}.")
        return typed.lower() if self.choices else typed


def _described(field: structs.FieldInfo) -> FilterField:
    kind, meta = get_args(field.type)
    choices = tuple(filter(None, get_args(kind))) if get_origin(kind) is Literal else ()
    label = meta.title or field.name.capitalize()
    return FilterField(field.name, label, meta.description, choices, datetime in get_args(kind), kind is bool)


FILTER_FIELDS = [_described(field) for field in structs.fields(RunFilter)]


def parse_filter(typed: dict[str, str]) -> RunFilter:
    """Empty values and other names are left out."""
    return RunFilter(**{one.name: one.parse(typed[one.name]) for one in FILTER_FIELDS if typed.get(one.name)})


def _nanoseconds(moment: datetime | None) -> int:
    if moment is None:
        return 0
    return min(max(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000, 1), 2**63)
