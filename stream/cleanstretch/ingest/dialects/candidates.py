"""A model that was asked for several completions gave alternatives, of which the agent used one."""

from msgspec.structs import replace

from cleanstretch.ingest.dialects.values import as_count, as_name, as_object, first, is_true
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import Message

_COUNTS = ("gen_ai.request.choice.count", "gen_ai.request.n", "llm.request.n")
_SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")


def first_candidate(output: list[Message], attributes: Attributes) -> list[Message]:
    """Keeps the first completion, which is the one clients use. Several messages may also be chunks of one reply."""
    if any(message.role != "assistant" for message in output):
        return output
    parameters = as_object(attributes.get("llm.invocation_parameters"))
    count = as_count(first(attributes, _COUNTS) or first(parameters, ("n", "candidate_count")))
    if count:
        return output[:1] if count == len(output) else output
    if (
        any(message.calls or not message.text for message in output)
        or not output[0].text.endswith(_SENTENCE_ENDS)
        or is_true(attributes.get("gen_ai.request.stream") or parameters.get("stream"))
        or _is_list_of_items(attributes)
    ):
        return output
    # Nothing says which they are, so the others count as words that may have been said.
    return [replace(output[0], truncated=output[0].truncated or output.count(output[0]) < len(output))]


def _is_list_of_items(attributes: Attributes) -> bool:
    """OpenAI's Responses API has no alternatives."""
    return (
        attributes.get("openai.api.type") == "responses"
        or as_name(attributes.get("gen_ai.response.id")).startswith("resp_")
        or '"resp_' in as_name(attributes.get("output.value"))
    )
