"""The guard in LangChain's `create_agent`.

agent = create_agent(model, tools, middleware=[GuardMiddleware(guard)], checkpointer=checkpointer)
"""

from collections.abc import Awaitable, Callable
from typing import Any

from cleanstretch.guard.adapting import Options, needing
from cleanstretch.guard.guard import Guard

with needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelResponse

from cleanstretch.guard.langgraph import ModelTurn, arun_decided, decide_one, run_decided


class GuardMiddleware(AgentMiddleware):
    """List it last, so that it sees a call as other middleware has left it."""

    def __init__(self, guard: Guard, **options: Any) -> None:
        super().__init__()
        self._options = Options(guard, **options)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        return run_decided(request, decide_one(self._options, request), handler)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await arun_decided(request, decide_one(self._options, request), handler)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        turn = self._turn(request)
        response = handler(request)
        while feedback := turn.send_back(response.result[0]):
            request = request.override(messages=[*request.messages, *feedback])
            response = handler(request)
        return _final(turn, response)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        turn = self._turn(request)
        response = await handler(request)
        while feedback := turn.send_back(response.result[0]):
            request = request.override(messages=[*request.messages, *feedback])
            response = await handler(request)
        return _final(turn, response)

    def _turn(self, request: Any) -> ModelTurn:
        instructions = [request.system_message] if request.system_message else []
        return ModelTurn(self._options, [*instructions, *request.state["messages"]])


def _final(turn: ModelTurn, response: Any) -> Any:
    if turn.denial is None:
        return response
    return ModelResponse([turn.final(response.result[0], is_text=response.structured_response is None)])
