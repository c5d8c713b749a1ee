"""An OpenAI-compatible chat completions endpoint, behind a budget of calls."""

import asyncio
import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from cleanstretch.evals.judge.prompt import Prompt
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch.model.retry_after import seconds_to_wait

KEY_VARIABLE = "CLEANSTRETCH_JUDGE_API_KEY"
_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60
_TOKENS_TO_THINK = 4000
_TOKENS_PER_STEP = 120
_QUOTED_CHARACTERS = 300
_TEXT_PARTS = ("text", "output_text")
_FIXED_FIELDS = ("model", "messages", "stream", "n")


class BudgetSpentError(Exception):
    """The budget of calls is used up."""


class NoReplyError(Exception):
    """This run got no reply. Another might."""


class RejectedError(NoReplyError):
    """The endpoint is up, and will not take this request, as when it is too long for the model."""


class EndpointError(Exception):
    """The endpoint is unusable, so no run would get a reply."""


class Reply(NamedTuple):
    text: str = ""
    unusable: str = ""


class _Part(Struct):
    type: str = "text"
    text: Any = None


class _Message(Struct):
    content: str | list[_Part | str] | None = None

    @property
    def text(self) -> str:
        """Some endpoints answer with a list of parts, which may hold the model's thinking too."""
        parts = self.content if isinstance(self.content, list) else [self.content or ""]
        texts = (part if isinstance(part, str) else part.type in _TEXT_PARTS and part.text for part in parts)
        return "".join(text for text in texts if isinstance(text, str))


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Endpoint:
    def __init__(
        self, url: str, model: str, *, max_calls: int, timeout: float, parameters: dict[str, Any]
    ) -> None:
        """`parameters` are added to each request. One that is None takes that field out."""
        self._url = _completions_url(url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has.")
        if fixed := [name for name in _FIXED_FIELDS if name in parameters]:
            raise InputError(f"--parameter cannot set {fixed[0]}.")
        self.model, self.max_calls = model, max_calls
        self._timeout, self._parameters = timeout, parameters
        self.calls = self.input_tokens = self.output_tokens = 0

    def ask(self, prompt: Prompt) -> Reply:
        """Blocks. Every request counts against the budget, whatever comes of it."""
        fields = {
            "model": self.model,
            "messages": prompt.messages,
            "response_format": prompt.response_format,
            "max_completion_tokens": _TOKENS_TO_THINK + _TOKENS_PER_STEP * prompt.steps,
        } | self._parameters
        body = msgspec.json.encode({name: value for name, value in fields.items() if value is not None})
        problem, pause = "", 0.0
        for attempt in range(_ATTEMPTS):
            if self.calls >= self.max_calls:
                raise NoReplyError(problem) if problem else BudgetSpentError
            time.sleep(pause)
            self.calls += 1
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            try:
                status, retry_after, answer = asyncio.run(self._post(body))
            except TimeoutError:
                problem = f"The endpoint did not answer within {self._timeout:g} s."
                continue
            except (aiohttp.ClientError, ValueError) as error:  # Its text could hold the request's headers.
                problem = f"The request to the endpoint failed with {type(error).__name__}."
                continue
            if status == 200:
                return self._reply_in(answer)
            if 300 <= status < 400:
                raise EndpointError(f"The endpoint answered HTTP {status}, and no redirect is followed.")
            problem = f"The endpoint answered HTTP {status}. {self._quoted(answer)}".strip()
            if status in (401, 402, 403, 404, 405):
                hint = f" The key is read from {KEY_VARIABLE}." if status == 401 else ""
                raise EndpointError(problem + hint)
            if status not in (408, 429) and status < 500:
                raise RejectedError(problem)
            pause = max(pause, seconds_to_wait(retry_after, time.time()))
            if pause > _LONGEST_PAUSE_SECONDS:
                raise EndpointError(f"{problem} It asks for a pause of {pause:,.0f} s.")
        raise NoReplyError(problem)

    async def _post(self, body: bytes) -> tuple[int, str, bytes]:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        answer = bytearray()
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self._timeout), trust_env=True) as session,
            session.post(self._url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            async for chunk in response.content.iter_any():
                answer += chunk
                if len(answer) > limits.JUDGE_ANSWER_BYTES:
                    break
            return response.status, response.headers.get("Retry-After", ""), bytes(answer)

    def _reply_in(self, answer: bytes) -> Reply:
        if len(answer) > limits.JUDGE_ANSWER_BYTES:
            return Reply(unusable="The reply is too large.")
        try:
            completion = msgspec.json.decode(answer, type=_Completion)
            choice = completion.choices[0]
        except (ValueError, msgspec.DecodeError, RecursionError, IndexError):
            # No model's reply, so nothing to hold against one: a wrong address or a proxy's page.
            raise NoReplyError("The endpoint's answer is not a chat completion.") from None
        if completion.usage:
            self.input_tokens += completion.usage.prompt_tokens or 0
            self.output_tokens += completion.usage.completion_tokens or 0
        if choice.finish_reason == "length":
            return Reply(unusable="The reply was cut off at the limit of tokens.")
        if not (text := choice.message.text):
            return Reply(unusable="The model refused, or said nothing.")
        if len(text) > limits.JUDGE_REPLY_CHARACTERS:
            return Reply(unusable="The reply is too large.")
        return Reply(self._without_key(text))

    def _quoted(self, answer: bytes) -> str:
        return " ".join(self._without_key(answer.decode(errors="replace")).split())[:_QUOTED_CHARACTERS]

    def _without_key(self, text: str) -> str:
        """Local servers take a placeholder such as `no`, which must not be cut out of their answers."""
        if len(self._key) < 8:
            return text
        return text.replace(self._key, "[key]").replace(self._key.replace("/", "\\/"), "[key]")


def _completions_url(given: str) -> URL:
    with suppress(ValueError):
        url = URL(given.strip())
        if url.user or url.password:
            raise InputError(f"--endpoint must hold no credentials. Put the key in {KEY_VARIABLE}.")
        if url.scheme in ("http", "https") and url.host:
            path = url.path.rstrip("/").removesuffix("/chat/completions")
            return url.with_path(f"{path}/chat/completions").with_query(url.query)
    raise InputError("--endpoint must be an http:// or https:// address, as in http://localhost:8080/v1.")
