"""One run of an agent, with a script in the model's place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any

import msgspec

from cleanstretch import agent
from cleanstretch.cli.demo.clocks import Clock
from cleanstretch.cli.demo.shop import Result, Shop
from cleanstretch.guard import Guard

ORDERS = "orders-agent"
BILLING = "billing-agent"
RETURNS = "returns-agent"
Call = tuple[str, dict[str, Any]]

_MODEL = "scripted-model"


@dataclass(frozen=True)
class Setting:
    """Where and how a run takes place."""

    provider: Any
    clock: Clock
    random: Random
    environment: str = "production"
    prompt: str = "v2"
    case: str | None = None
    after_step: Callable[[], None] = lambda: None
    guard: Guard | None = None


class Chat:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._messages: list[dict[str, Any]] = []
        self.random = setting.random
        self.shop = Shop(self.random, lambda: setting.clock.spend(self.random.uniform(0.08, 0.6)))
        self.run_id = ""
        self._conversation = setting.guard.conversation() if setting.guard else None

    @contextmanager
    def asked(self, name: str, request: str) -> Iterator[agent.Run]:
        """Inside another run, it is a sub-agent with a conversation of its own."""
        setting, outer = self._setting, self._messages
        self._messages = [{"role": "user", "content": request}]
        with agent.run(
            name,
            request,
            tenant=self.shop.tenant,
            case=setting.case,
            prompt_version=setting.prompt if name != BILLING else "v1",
            environment=setting.environment,
            provider=setting.provider,
        ) as run:
            self.run_id = self.run_id or run.id
            yield run
        self._messages = outer

    def call(self, tool: str, **arguments: Any) -> Result:
        return self.together((tool, arguments))[0]

    def together(self, *calls: Call) -> list[Result]:
        """The calls of one model response, which run side by side."""
        clock, results, ends = self._setting.clock, [], []
        identifiers = self._request(calls)
        start = clock.now()
        for identifier, (tool, arguments) in zip(identifiers, calls, strict=True):
            clock.go_to(start)
            results.append(self._carry_out(identifier, tool, arguments))
            ends.append(clock.now())
        clock.go_to(max(ends))
        self._setting.after_step()
        return results

    def _carry_out(self, identifier: str, tool: str, arguments: dict[str, Any]) -> Result:
        try:
            with agent.call_id(identifier):
                result: Result = getattr(self.shop, tool)(**arguments)
        except ConnectionError as error:
            result = {"error": str(error)}
        self._messages.append(
            {"role": "tool", "tool_call_id": identifier, "content": msgspec.json.encode(result).decode()}
        )
        return result

    def guarded(self, approver: str, tool: str, **arguments: Any) -> bool:
        """Whether the call ran. If the guard asks, the approver says yes."""
        assert self._conversation is not None
        (identifier,) = self._request(((tool, arguments),))
        self._conversation.sync(self._messages)
        (decision,) = self._conversation.check().decisions
        if decision.decision == "ask":
            decision = self._conversation.approve(decision, by=approver)
        if decision.allowed:
            self._carry_out(identifier, tool, arguments)
        else:
            self._messages.append({"role": "tool", "tool_call_id": identifier, "content": decision.reason})
        return decision.allowed

    def approved(self, by: str, tool: str, **arguments: Any) -> Result:
        with agent.approval("approved", by=by):
            return self.call(tool, **arguments)

    def rejected(self, by: str, tool: str, **arguments: Any) -> None:
        (identifier,) = self._request(((tool, arguments),))
        with agent.call_id(identifier):
            agent.rejected(tool, arguments, by=by)
        self._messages.append({"role": "tool", "tool_call_id": identifier, "content": f"Rejected by {by}."})

    def say(self, text: str) -> None:
        self._respond({"role": "assistant", "content": text})

    def _request(self, calls: tuple[Call, ...]) -> list[str]:
        identifiers = [f"call_{self.random.getrandbits(32):08x}" for _ in calls]
        requests = [
            {"id": identifier, "name": tool, "arguments": arguments}
            for identifier, (tool, arguments) in zip(identifiers, calls, strict=True)
        ]
        self._respond({"role": "assistant", "tool_calls": requests})
        return identifiers

    def _respond(self, message: dict[str, Any]) -> None:
        with agent.model_call(_MODEL, self._messages) as call:
            self._setting.clock.spend(self.random.uniform(0.5, 1.8))
            read = 600 + 90 * len(self._messages) + self.random.randrange(40)
            call.respond(message, input_tokens=read, output_tokens=self.random.randrange(20, 70))
        self._messages.append(message)
