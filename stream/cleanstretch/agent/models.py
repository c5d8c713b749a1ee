"""The span around one call of a model."""

from collections.abc import Generator, Sequence
from typing import Any

from opentelemetry.trace import SpanKind

from cleanstretch.agent.blocks import block
from cleanstretch.agent.calls import end_approval
from cleanstretch.agent.guarding import gate
from cleanstretch.agent.messages import messages_attribute
from cleanstretch.agent.payloads import as_attribute
from cleanstretch.agent.spans import Recording


class ModelCall:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def respond(
        self,
        message: Any,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        model: str | None = None,
    ) -> None:
        """Records the reply: text, or a message with its tool calls. `model` is the one that answered."""
        self._recording.content("gen_ai.output.messages", lambda: messages_attribute(message, "assistant"))
        if guarded := gate.get():
            guarded.spent((input_tokens or 0) + (output_tokens or 0))
        self._recording.set(
            {
                "gen_ai.usage.input_tokens": input_tokens,
                "gen_ai.usage.output_tokens": output_tokens,
                "gen_ai.response.model": model,
            }
        )


@block
def model_call(
    model: str, messages: Any, *, tools: Sequence[Any] = (), provider_name: str | None = None
) -> Generator[ModelCall, None, None]:
    """Goes around a request to a model. Messages and tools are in OpenAI's, Anthropic's or the GenAI shape."""
    end_approval()
    if guarded := gate.get():
        guarded.model_call(messages)
    attributes = {"gen_ai.request.model": model, "gen_ai.provider.name": provider_name}
    with Recording("chat", model, attributes, SpanKind.CLIENT) as recording, recording.current():
        recording.content("gen_ai.input.messages", lambda: messages_attribute(messages, "user"))
        if tools:
            recording.content("gen_ai.tool.definitions", lambda: as_attribute(tools))
        yield ModelCall(recording)
