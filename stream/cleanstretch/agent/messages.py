"""OpenAI's and Anthropic's chat messages in the shape of the GenAI conventions."""

from typing import Any

from cleanstretch.agent.payloads import as_attribute, plain

Part = dict[str, Any]


def messages_attribute(messages: Any, role: str, **fields: Any) -> str:
    """Takes text, a message or a list of messages. Text is spoken by `role`."""
    listed = messages if isinstance(messages, list | tuple) else [messages]
    return as_attribute([_standard(plain(message), role) | fields for message in listed])


def _standard(message: Any, role: str) -> Part:
    if not isinstance(message, dict) or not message.keys() & {"role", "type"}:
        return {"role": role, "parts": [{"type": "text", "content": as_attribute(message)}]}
    if "parts" in message or "role" not in message:
        return message
    content = message.get("content")
    if message["role"] == "tool":
        parts = [_response(message.get("tool_call_id"), content, message.get("error"))]
    else:
        blocks = content if isinstance(content, list) else [content] if content else []
        parts = [_part(block) for block in blocks]
        for call in message.get("tool_calls") or ():
            function = call.get("function") or call
            parts.append(_request(call.get("id"), function.get("name"), function.get("arguments")))
    return {"role": message["role"], "parts": parts}


def _part(block: Any) -> Part:
    if not isinstance(block, dict):
        return {"type": "text", "content": str(block)}
    kind = block.get("type")
    if kind == "tool_use":
        return _request(block.get("id"), block.get("name"), block.get("input"))
    if kind == "tool_result":
        return _response(block.get("tool_use_id"), block.get("content"), block.get("is_error"))
    if "text" in block:
        return {"type": "text", "content": block["text"]}
    return {"type": kind} if kind in ("image", "image_url", "input_audio", "document", "file") else block


def _request(call_id: Any, name: Any, arguments: Any) -> Part:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def _response(call_id: Any, response: Any, error: Any) -> Part:
    part = {"type": "tool_call_response", "id": call_id, "response": response}
    return part | {"error": error} if error else part
