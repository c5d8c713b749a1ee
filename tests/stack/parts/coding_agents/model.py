"""A model on loopback that follows a script, in Anthropic's Messages API and OpenAI's Responses API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.stack.parts.server import HOST


class ScriptedModel:
    """`scripts` gives each prompt its responses. One is a text, a (tool, arguments) pair, or a list of those."""

    def __init__(self, scripts):
        self.scripts = {prompt: list(responses) for prompt, responses in scripts.items()}
        self.requests = []
        self.numbers = count(1)
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.model = self
        self.url = f"http://{HOST}:{self._server.server_port}"

    def respond(self, request):
        """Goes by the latest prompt in the request. One with no tools is a side job, such as for a title."""
        self.requests.append(request)
        said = json.dumps([one for one in _history(request) if one.get("role") == "user"])
        prompt = max(self.scripts, key=said.rfind)
        if not request.get("tools") or prompt not in said or not self.scripts[prompt]:
            return ["Nothing more."]
        response = self.scripts[prompt].pop(0)
        return response if isinstance(response, list) else [response]

    def heard(self):
        """All that the agent has told the model."""
        return json.dumps([_history(request) for request in self.requests])

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _history(request):
    return request.get("messages") or request.get("input") or []


def _messages_events(parts, number, model):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    for index, part in enumerate(parts):
        if isinstance(part, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        else:
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": part[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part[1])}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(parts[-1], str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses_events(parts, number, _):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    for index, part in enumerate(parts):
        if isinstance(part, str):
            content = [{"type": "output_text", "text": part}]
            item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
            item["phase"] = "final_answer" if len(parts) == 1 else "commentary"
        elif isinstance(part[1], str):
            item = {"type": "custom_tool_call", "name": part[0], "input": part[1]}
        else:
            namespace, _, name = part[0].rpartition(".")
            item = {"type": "function_call", "name": name, "arguments": json.dumps(part[1])}
            item |= {"namespace": namespace} if namespace else {}
        call = {} if isinstance(part, str) else {"call_id": f"call_{number}_{index}"}
        yield {"type": "response.output_item.done", "item": item | call}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = {"messages": _messages_events, "responses": _responses_events}.get(
            self.path.partition("?")[0].rpartition("/")[2]
        )
        if events is None:
            self.send_error(404)
            return
        stream = events(model.respond(request), next(model.numbers), request["model"])
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
