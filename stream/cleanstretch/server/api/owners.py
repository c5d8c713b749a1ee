"""Who decided, and why."""

from typing import Annotated

from msgspec import Meta

from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch.server.api.operation import Caller

Owner = Annotated[str, Meta(max_length=limits.NAME_CHARACTERS)]
Prose = Annotated[str, Meta(max_length=limits.REASON_CHARACTERS)]


def owner_of(caller: Caller, given: str) -> str:
    """A token's name wins over one that the request gives."""
    owner = caller.name or given.strip()
    if not owner:
        raise InputError("Say who decides: name an owner, or use a named token.")
    return owner


def prose(caller: Caller, text: str) -> str:
    """Redacts what a person wrote, since people quote the run that they are judging."""
    return caller.context.intake.redactor.text(text.strip())


def reason_of(caller: Caller, given: str) -> str:
    if not given.strip():
        raise InputError("Say why: the reason is empty.")
    return prose(caller, given)
