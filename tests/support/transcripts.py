"""Chat transcripts in a line or two."""

import json
from itertools import count

_ids = count()


def transcript(*calls, answer="Goodbye.", request="Help me.", **fields):
    """A call is (tool, arguments, result). A result that is an exception marks a failure."""
    messages = [{"role": "user", "content": request}]
    for number, (tool, arguments, result) in enumerate(calls):
        asked = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        reply = {"content": json.dumps(result, default=str)}
        if isinstance(result, Exception):
            reply = {"content": f"{type(result).__name__}: {result}", "error": True}
        messages += [
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": f"c{number}", **reply},
        ]
    return {
        "id": f"t{next(_ids)}",
        "messages": [*messages, {"role": "assistant", "content": answer}],
        **fields,
    }


def write_transcripts(path, transcripts):
    path.write_text("".join(json.dumps(one) + "\n" for one in transcripts))
    return path
