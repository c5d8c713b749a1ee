"""Chat messages in any provider's or framework's shape."""

from typing import Any, Literal

from msgspec.structs import replace
from pydantic_core import from_json

from cleanstretch.ingest.dialects import parts
from cleanstretch.ingest.dialects.unread import unread_field, unread_part
from cleanstretch.ingest.dialects.values import (
    as_list,
    as_object,
    as_word,
    encodable,
    first,
    is_cut_off,
    is_placeholder,
    parse_json,
)
from cleanstretch.model.events import CUT_OFF, Call, Message
from cleanstretch.model.limits import PAYLOAD_CHARACTERS

Role = Literal["user", "assistant", "tool", "system"]

ROLES: dict[str, Role | None] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "toolresult", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("reasoning", "thinking", "remove"), None),
}
"""Every known role, in lower case. It maps to None for roles that are dropped."""

_LISTS = ("messages", "contents", "replies", "generations", "output")
_ALTERNATIVES = ("choices", "candidates")
_INSTRUCTIONS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_WRAPPER_LEVELS = 6
_PLAIN_FIELDS = frozenset({"role", "content", "parts", "finish_reason", "name"})
_STOPS = ("stop", "end_turn")
_NEXT_STEP = "step-start"


def read_messages(value: Any, role: Role = "user") -> list[Message]:
    """Reads a message, a list of them, or a request or response that holds some, structured or as JSON.

    `role` goes to messages that name none. A message whose text was not captured is empty and `truncated`.
    """
    if type(value) is str and value.lstrip().startswith(("[", "{")):
        structure = parse_json(value)
        if type(structure) in (list, dict):
            value = structure
        elif is_cut_off(value):
            return [*_before_the_cut(value, role), replace(CUT_OFF)]
    found: list[Message] = []
    _collect(value, role, found, _WRAPPER_LEVELS)
    return found


def instructions_in(request: dict[str, Any]) -> list[Message]:
    """The system prompt that a request gives beside its messages: text, parts or a message."""
    given = first(request, _INSTRUCTIONS) or first(as_object(request.get("config")), _INSTRUCTIONS)
    if not given:
        return []
    found = read_messages(given, "system")
    if type(given) is str and not found and not as_list(given):  # a prompt that is itself a JSON object
        found = [said("system", given)]
    return [Message("system", one.text, truncated=one.truncated) for one in found if not one.calls]


def said(role: Role, text: Any, calls: list[Call] | None = None) -> Message:
    if type(text) is not str or is_placeholder(text):
        return Message(role, calls=calls or [], truncated=True)
    if role == "assistant" and "</think" in text:
        text = _without_thinking(text)
    return Message(role, encodable(text[:PAYLOAD_CHARACTERS]), calls or [], len(text) > PAYLOAD_CHARACTERS)


def _before_the_cut(text: str, role: Role) -> list[Message]:
    """The whole messages of a list that a limit on an attribute's length cut off."""
    try:
        items = from_json(text, allow_partial=True)
    except (ValueError, TypeError):
        return []
    return read_messages(items[:-1], role) if type(items) is list else []


def _without_thinking(text: str) -> str:
    for tag in ("think", "thinking"):
        if text.lstrip().startswith(f"<{tag}>"):
            return text.split(f"</{tag}>", 1)[-1].lstrip()
    return text


def _collect(value: Any, role: Role, found: list[Message], levels: int) -> None:
    if type(value) is str:
        found.append(said(role, value))
    elif not levels:
        found.append(Message(role, truncated=True))
    elif type(value) is list:
        if len(value) == 2 and type(value[1]) is str and as_word(value[0]) in ROLES:  # ("user", "Hello")
            _read_message({"role": value[0], "content": value[1]}, role, found)
        else:
            for item in value:
                _collect(item, role, found, levels - 1)
    elif type(value) is dict:
        inner = None if "role" in value else wrapped(value)
        if inner is None:
            _read_message(value, role, found)
        else:
            _collect(inner, role, found, levels - 1)


def wrapped(value: dict[str, Any]) -> Any:
    """The messages inside a request, a response, a choice or a LangChain serialisation."""
    if "lc" in value and type(fields := value.get("kwargs")) is dict:
        class_name = as_word(path[-1]) if (path := as_list(value.get("id"))) else ""
        return {"role": class_name.partition("message")[0]} | fields if "message" in class_name else fields
    if type(fields := value.get("data")) is dict and as_word(value.get("type")) in ROLES:
        return {"role": value["type"]} | fields
    if parts.is_part(value):
        return None
    for key in _LISTS:
        if type(value.get(key)) in (list, dict):
            return value[key]
    if type(alternatives := first(value, _ALTERNATIVES)) is list:
        return alternatives[:1]
    inner = first(value, ("message", "content"))
    return inner if type(inner) is dict and not role_label(value) else None


def _read_message(item: dict[str, Any], default: Role, found: list[Message]) -> None:
    label = role_label(item)
    if not label and parts.is_part(item):
        _read_parts([item], [], default if parts.is_text(item, parts.part_type(item)) else "assistant", found)
        return
    # Words of an unknown speaker are checked like the agent's, not trusted like the user's.
    role = ROLES.get(label or default, "assistant")
    if role is None:
        return
    content = item.get("parts") or first(item, ("content", "blocks", "text", "refusal", "parts"))
    if type(content) is str and content.startswith("[{"):
        blocks = as_list(content)
        if blocks and all(map(parts.is_part, blocks)):
            content = blocks
    elif type(content) is dict and role != "tool":
        content = content.get("parts", [content])
    if role == "tool":
        found.append(Message("tool", calls=_results(item, content)))
        return
    is_plain = item.keys() <= _PLAIN_FIELDS
    requests = [] if is_plain else _requests(item)
    if not is_plain and (invocations := as_list(item.get("toolInvocations"))):
        content = _with_invocations(content, invocations)
    count = len(found)
    if type(content) is list:
        _read_parts(content, requests, role, found, stopped=item.get("finish_reason") in _STOPS)
    elif content or requests or (role == "user" and content is not None):
        found.append(said(role, _as_words(content), requests))
    has_calls = is_plain or any(message.calls for message in found[count:])
    if role == "assistant" and not has_calls and (field := unread_field(item, has_role=bool(label))):
        found.append(Message(role, unread=field))


def role_label(item: dict[str, Any]) -> str:
    """Who a message says that it is from, in lower case. LangChain says so in `type`."""
    label = item.get("role")
    if type(label) is str and label in ROLES:
        return label
    label = as_word(label).rpartition(".")[2]  # an enum prints as MessageRole.USER
    if label or parts.is_part(item):
        return label
    kind = parts.part_type(item).removesuffix("chunk").removesuffix("message")
    return kind if kind in ROLES else ""


def _with_invocations(content: Any, invocations: list[Any]) -> list[Any]:
    """Version 4 of the Vercel AI SDK lists a message's calls beside its text, or among its parts too."""
    given = content if type(content) is list else [content] if content else []
    if any(type(part) is dict and "toolInvocation" in part for part in given):
        return given
    ordered, step = [], None
    for invocation in map(as_object, invocations):
        if invocation.get("step") != step:
            ordered.append({"type": _NEXT_STEP})
        step = invocation.get("step")
        ordered.append(invocation | {"type": "tool-invocation"})
    return ordered + given


def _as_words(content: Any) -> Any:
    return "" if content is None else str(content) if type(content) is float else content


def _requests(item: dict[str, Any]) -> list[Call]:
    listed = item.get("tool_calls") or item.get("toolCalls")
    legacy = item.get("function_call")
    if not (listed or legacy) and (extra := as_object(item.get("additional_kwargs"))):
        listed, legacy = extra.get("tool_calls"), extra.get("function_call")
    requests = [*as_list(listed), *as_list(item.get("invalid_tool_calls")), legacy]
    return [parts.read_request(request) for request in requests if type(request) is dict]


def _results(item: dict[str, Any], content: Any) -> list[Call]:
    if type(content) is list:
        pairs = [parts.calls_in(part, parts.part_type(part)) for part in content if type(part) is dict]
        if results := [pair[1] for pair in pairs if pair and pair[1]]:
            return results
        if content and all(type(part) is dict and "approvalId" in part for part in content):
            return []
    return [parts.read_result(item if content is None else item | {"content": content})]


def _read_parts(
    content: list[Any], listed: list[Call], role: Role, found: list[Message], *, stopped: bool = False
) -> None:
    """Reads a message's parts. One message can hold a whole run, so it is split wherever the model went on after
    a result.

    `stopped` says that the model ended its turn, and waits for no result.
    """
    if len(content) == 1 and not listed and (lone := _lone_request(content[0])):
        found.append(Message("assistant", calls=[lone]))
        return
    texts: list[Any] = []
    requests: list[Call] = []
    results: list[Call] = []
    count, has_steps, has_attachment = len(found), False, False

    def flush() -> None:
        _flush(role, texts, requests.copy(), found)
        found.extend(Message("tool", calls=[result]) for result in results)
        for pending in (texts, requests, results):
            pending.clear()

    for part in content:
        if type(part) is not dict:
            if type(part) is not str:
                continue
            part = {"text": part}
        kind = parts.part_type(part)
        if parts.is_text(part, kind):
            text = parts.text_of(part)
            if requests and text and not listed:
                # Words after a call, in a turn that is over: the provider ran the call.
                for request in requests if stopped else ():
                    request.hosted |= bool(request.id)
                if results or all(request.hosted for request in requests):
                    flush()
            texts.append(text)
        elif kind == _NEXT_STEP:
            has_steps = True
            flush()
        elif pair := parts.calls_in(part, kind):
            requests += filter(None, pair[:1])
            results += filter(None, pair[1:])
            if results and not has_steps:  # The calls of one step are concurrent.
                flush()
        elif role == "assistant" and (unread := unread_part(part, kind)):
            found.append(Message(role, unread=unread))
        elif role == "user":
            has_attachment = True
    if (
        listed
    ):  # LangChain lists the calls that are also among the parts, but for those that the provider ran.
        done = {call.id for message in found[count:] for call in message.calls}
        ids = {call.id for call in listed}
        requests[:] = [call for call in requests if call.hosted and call.id not in ids]
        requests += [call for call in listed if not call.id or call.id not in done]
    flush()
    if role == "user" and len(found) == count and content:
        found.append(Message("user"))  # a picture or a file is still the user's turn
    if has_attachment:
        for message in found[count:]:
            message.has_attachment = message.role == "user"


def _lone_request(part: Any) -> Call | None:
    """Most of a model's outputs are just this."""
    return parts.read_request(part) if type(part) is dict and part.get("type") == "tool_call" else None


def _flush(role: Role, texts: list[Any], requests: list[Call], found: list[Message]) -> None:
    if not texts:
        if requests:
            found.append(Message("assistant", calls=requests))
        return
    captured = [text for text in texts if type(text) is str and not is_placeholder(text)]
    message = said("assistant" if requests else role, "\n".join(filter(None, captured)), requests)
    message.truncated |= len(captured) < len(texts)
    if message.text or message.calls or message.truncated:
        found.append(message)
