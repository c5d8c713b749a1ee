"""A chat completions server on loopback that answers from a script."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cleanstretch.evals.judge.prompt import QUESTIONS
from tests.stack.parts.receiver import Post

SILENCE = "silence"
TRICKLE = "trickle"
"""An answer that keeps coming and never ends."""


def step(reason="It looks right.", **answers):
    return {"reason": reason} | dict.fromkeys(QUESTIONS, "yes") | answers


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": json.dumps(content) if isinstance(content, dict) else content}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return 200, json.dumps(
        {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}
    )


def shown(post):
    """The run, as a request holds it."""
    return json.loads(json.loads(post.body)["messages"][1]["content"])


class ScriptedModel:
    """Each request takes the next (status, body[, headers]) of `script`. After those, `opinion` answers each step."""

    def __init__(self):
        self.posts, self.script = [], []
        self.opinion = lambda item: step()
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, post):
        self.posts.append(post)
        if self.script:
            return self.script.pop(0)
        return completion(
            {item["step"]: self.opinion(item) for item in shown(post)["timeline"] if "step" in item}
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        answer = model.answer(
            Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        )
        if answer == SILENCE:
            model.closing.wait()
            return
        status, body, *headers = (200, "") if answer == TRICKLE else answer
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())
            while answer == TRICKLE and not model.closing.wait(0.02):
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass
