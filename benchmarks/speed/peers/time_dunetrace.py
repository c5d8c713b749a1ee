"""Times Dunetrace, in its own environment. Transcripts come one a line, and a JSON result goes out for each."""

import json
import sys
import time

from dunetrace.detectors import run_detectors
from dunetrace.run_builder import build_run_state


def events_of(transcript):
    """It reads no transcripts, so it is given the events that its SDK would have sent. This is not timed."""
    request, *turns, answer = transcript["messages"]
    calls = [turn["tool_calls"][0]["function"] for turn in turns[::2]]
    events = [
        ("run.started", {"input_text": request["content"], "tools": sorted({c["name"] for c in calls})})
    ]
    for call, result in zip(calls, turns[1::2], strict=True):
        events += [
            ("llm.called", {"model": "model-1"}),
            ("llm.responded", {"finish_reason": "tool_calls"}),
            ("tool.called", {"tool_name": call["name"], "args": call["arguments"]}),
            ("tool.responded", {"tool_name": call["name"], "success": True, "output": result["content"]}),
        ]
    events += [
        ("llm.called", {"model": "model-1"}),
        ("llm.responded", {"finish_reason": "stop", "output": answer["content"]}),
        ("run.completed", {"exit_reason": "final_answer"}),
    ]
    run = {"run_id": transcript["id"], "agent_id": "support-agent", "agent_version": "1"}
    return [
        run | {"event_type": kind, "payload": payload, "step_index": (index + 1) // 2, "timestamp": index / 4}
        for index, (kind, payload) in enumerate(events)
    ]


if __name__ == "__main__":
    for line in sys.stdin:
        text = json.dumps(events_of(json.loads(line)))
        began = time.process_time()
        state = build_run_state(json.loads(text))
        read = time.process_time()
        signals = run_detectors(state)
        ended = time.process_time()
        loop = any(signal.failure_type.name == "TOOL_LOOP" for signal in signals)
        print(json.dumps([ended - began, ended - read, len(state.tool_calls), loop]), flush=True)
