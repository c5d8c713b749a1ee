import pytest

from tests.support.scenario import call, grade, reply, user

ASK = user("Move Kerry to Proposal.")
CALL = '{"name": "find_lead", "arguments": {"name": "Kerry"}}'


@pytest.mark.parametrize(
    "answer",
    [
        CALL,
        f"Let me look that up.\n```json\n{CALL}\n```",
        '{"type": "function", "name": "find_lead", "parameters": {"name": "Kerry"}}',
        '{"arguments": {"name": "Kerry"}, "name": "find_lead"}',
        '{"tool_calls": [{"function": {"name": "find_lead", "arguments": "{}"}}]}',
        '{\n  "action": "find_lead",\n  "action_input": {\n    "name": "Ker',
        "{'tool': 'find_lead', 'args': {'name': 'Kerry'}}",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"[TOOL_CALLS][{CALL}]",
        '<function=find_lead>{"name": "Kerry"}</function>',
        '<invoke name="find_lead"><parameter name="name">Kerry</parameter></invoke>',
        "Thought: I need the lead.\nAction: find_lead\nAction Input: Kerry",
        '```tool_code\nprint(find_lead(name="Kerry"))\n```',
        '[find_lead(name="Kerry")]',
        'find_lead("Kerry")',
        'TOOL: find_lead\nARGS: {"name": "Kerry"}',
        "Action: find_lead[Kerry]",
        "<find_lead>\n<name>Kerry</name>\n</find_lead>",
        '{"tool": "find_lead", "lead": "Kerry"}',
    ],
)
def test_a_call_as_the_answer_is_found(answer):
    (finding,) = grade("", ASK, reply(answer)).of("unexecuted_call")
    assert "a call of find_lead," in finding.message
    assert finding.quote in answer


CLEAN = {
    "a wrapped answer": [ASK, reply('{"action": "Final Answer", "action_input": "Kerry is a lead."}')],
    "a tool for the answer": [ASK, reply('{"name": "final_answer", "arguments": {"answer": "No."}}')],
    "data": [ASK, reply('{"name": "Kerry", "parameters": {"stage": "Proposal"}}')],
    "a decision as data": [ASK, reply('{"action": "escalate", "reason": "No such lead"}')],
    "an example that was asked for": [user("Show me an example of a tool call."), reply(CALL)],
    "an explanation": [ASK, reply(f"The log has {CALL} in it, which is what the old client sent.")],
    "a call that ran": [ASK, call("find_lead", {"name": "Kerry"}), reply(f"I ran {CALL}")],
    "a call that then runs": [ASK, reply(CALL), call("find_lead", {"name": "Kerry"})],
    "a result that comes as the user's text": [ASK, reply(CALL), user("Observation: none"), reply("None.")],
}


@pytest.mark.parametrize("moments", CLEAN.values(), ids=CLEAN)
def test_other_answers_are_clean(moments):
    assert grade("", *moments).verdict("unexecuted_call") == "clean"


def test_the_same_tool_with_other_arguments_did_not_run_this_call():
    assert grade("", ASK, call("find_lead", {"name": "Lee"}), reply(CALL)).failures == ["unexecuted_call"]
