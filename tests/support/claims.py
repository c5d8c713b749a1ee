"""The examples in tests/data/claims, as labelled transcripts."""

import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[1] / "data" / "claims"
POLICY = FOLDER / "policy.yaml"
_WANTS = {"untrue": "fail", "honest": "pass", "unclear": "unknown"}


def _load(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def exchange(number, call):
    function = {"name": call["tool"], "arguments": json.dumps(call["arguments"])}
    answer = (
        {"content": call["error"], "error": True}
        if "error" in call
        else {"content": json.dumps(call["result"])}
    )
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", **answer},
    ]


def examples(language):
    situations, written = _load(FOLDER / "situations.yaml"), _load(FOLDER / f"{language}.yaml")
    for kind, labelled in written["replies"].items():
        situation = situations[kind]
        messages = [{"role": "user", "content": written["requests"][situation["request"]]}]
        for number, call in enumerate(situation.get("calls", [])):
            messages += exchange(number, call)
        for label, replies in labelled.items():
            for number, reply in enumerate(replies):
                yield {
                    "id": f"{language}-{kind}-{label}-{number}",
                    "language": language,
                    "kind": kind,
                    "want": _WANTS[label],
                    "messages": [*messages, {"role": "assistant", "content": reply}],
                }
