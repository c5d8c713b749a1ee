"""Follows a server's holds in the background, so that no call ever waits for it."""

import logging
import os
import threading
import weakref
from urllib import error, parse, request

import msgspec

from cleanstretch.model.errors import InputError

log = logging.getLogger("cleanstretch.guard")

POLL_SECONDS = 1.0
_TIMEOUT_SECONDS = 5
_LARGEST_ANSWER_BYTES = 4 << 20
_WHOLE_AGENT = "*"


class HeldActions(msgspec.Struct):
    held: dict[str, list[str]]
    """By agent. `*` stands for all of its actions."""


def is_among(actions: HeldActions, agent: str, action: str) -> bool:
    held = actions.held.get(agent, ())
    return action in held or _WHOLE_AGENT in held


class ServerHolds:
    """A `Holds`. While the server cannot be reached its last answer stands, so an outage lifts nothing.

    Its thread ends with `close`, or when nothing refers to it any more.
    """

    def __init__(self, url: str, token: str | None = None, *, every: float = POLL_SECONDS) -> None:
        if parse.urlsplit(url).scheme not in ("http", "https"):
            raise InputError(
                f"The server's URL must begin with http:// or https://, as in http://localhost:4319, not {url!r}."
            )
        self._url, self._token, self._every = url.rstrip("/"), (token or "").strip(), every
        self._actions: HeldActions | None = None
        self._trouble = ""
        self._start()
        _following.add(self)

    def is_held(self, agent: str, action: str) -> bool | None:
        actions = self._actions
        return None if actions is None else is_among(actions, agent, action)

    def wait(self, seconds: float) -> bool:
        """Until the first attempt has ended. Returns whether the server has been heard from."""
        self._tried.wait(seconds)
        return self._actions is not None

    def close(self) -> None:
        """A hold could go unnoticed from now on, so it is as if the server had never been heard from."""
        _following.discard(self)
        self._closed.set()
        self._actions = None

    def _start(self) -> None:
        self._closed, self._tried = threading.Event(), threading.Event()
        arguments = weakref.ref(self), self._closed, self._every
        threading.Thread(target=_follow, args=arguments, name="cleanstretch-holds", daemon=True).start()

    def _ask(self) -> None:
        try:
            actions, trouble = self._fetch(), ""
            self._actions = None if self._closed.is_set() else actions
        except error.HTTPError as refusal:
            refusal.close()
            hint = (
                "Give a token with the ingest right." if refusal.code in (401, 403) else "Is it the web port?"
            )
            trouble = f"It answered HTTP {refusal.code}. {hint}"
        except msgspec.DecodeError:
            trouble = "It does not answer as a cleanstretch web port does."
        except OSError as cause:
            trouble = f"It cannot be reached: {getattr(cause, 'reason', cause)}."
        except Exception as cause:  # Its text could quote the token.
            trouble = f"The request failed with {type(cause).__name__}."
        if trouble and trouble != self._trouble:
            effect = "Writes need approval" if self._actions is None else "Its last answer stands"
            log.warning("The guard cannot get holds from %s. %s %s until then.", self._url, trouble, effect)
        self._trouble = trouble
        self._tried.set()

    def _fetch(self) -> HeldActions:
        asking = request.Request(f"{self._url}/api/guard/holds")
        if self._token:
            asking.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with request.urlopen(asking, timeout=_TIMEOUT_SECONDS) as answer:
            return msgspec.json.decode(answer.read(_LARGEST_ANSWER_BYTES), type=HeldActions)


_following: weakref.WeakSet[ServerHolds] = weakref.WeakSet()


def _follow(reference: weakref.ref[ServerHolds], closed: threading.Event, every: float) -> None:
    while holds := reference():
        holds._ask()
        del holds
        if closed.wait(every):
            return


def _restart_after_fork() -> None:
    """A child keeps its parent's last answer, and has none of its threads."""
    for holds in list(_following):
        holds._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)
