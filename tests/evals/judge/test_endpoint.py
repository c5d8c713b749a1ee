import gzip
import json

import pytest

from cleanstretch.evals.judge.endpoint import KEY_VARIABLE
from cleanstretch.model import limits
from tests.support.judging import SILENCE, TRICKLE, ScriptedModel, completion, step
from tests.support.refunds import refund, send
from tests.support.remains import files_with, rows_with

KEY = "an-unusual/credential"
GOOD = {"step_0": step(), "step_1": step()}


@pytest.fixture(autouse=True)
def runs(pipeline):
    return send(pipeline, *(refund(f"A{number}") for number in range(5)))


def test_the_budget_is_never_passed_and_the_next_pass_goes_on(judge, model):
    assert (judge("--max-calls", 0).left, model.posts) == (5, [])
    first = judge("--max-calls", 2)
    assert (first.code, len(first.judgments), first.left, first.calls, len(model.posts)) == (0, 2, 3, 2, 2)
    assert (first.input_tokens, first.output_tokens) == (200, 20)
    second = judge()
    assert (len(second.judgments), second.draw["already_judged"], second.left) == (3, 2, 0)
    assert len({post.body for post in model.posts}) == len(model.posts) == 5


def test_content_may_be_a_list_of_parts(judge, model):
    text = json.dumps(GOOD)
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    model.script = [
        completion([thinking, {"type": "text", "text": text[:9]}, {"type": "text", "text": text[9:]}])
    ]
    from_parts = judge("--sample", 1)
    [judgment] = from_parts.judgments
    assert [one["reason"] for one in judgment["steps"]] == [step()["reason"]] * 2


def test_retries_count_against_the_budget(judge, model, pauses):
    model.script = [(429, "", {"Retry-After": "7"}), (500, ""), completion(GOOD), (503, "busy")]
    done = judge("--max-calls", 4)
    assert (done.code, len(model.posts), len(done.judgments), done.left, pauses) == (1, 4, 1, 3, [7, 2])
    assert [one["reason"] for one in done.failed] == ["The endpoint answered HTTP 503. busy"]


@pytest.mark.parametrize(
    ("header", "pause"), [("Thu, 01 Jan 1970 00:00:30 GMT", 30), ("soon", 1), ("-5", 1), ("nan", 1)]
)
def test_retry_after_in_its_other_forms(judge, model, pauses, header, pause):
    model.script = [(429, "", {"Retry-After": header})]
    assert (judge("--sample", 1).code, pauses) == (0, [pause])


@pytest.mark.parametrize(
    ("script", "calls", "why"),
    [
        ([(500, "")] * 20, 9, "3 runs in a row"),
        ([(200, "<html>Welcome</html>")] * 20, 3, "3 runs in a row"),
        ([(200, '{"choices": []}')] * 20, 3, "3 runs in a row"),
        ([(200, b'{"choices": [{"message": {"content": "\xff"}}]}')] * 20, 3, "3 runs in a row"),
        ([(429, "", {"Retry-After": "3600"})], 1, "a pause of 3,600 s"),
        ([(401, "")], 1, KEY_VARIABLE),
        ([(404, "no such model")], 1, "no such model"),
    ],
)
def test_it_gives_up_on_an_endpoint_that_cannot_answer_and_stores_nothing(judge, model, script, calls, why):
    model.script = list(script)
    done = judge()
    assert (done.code, len(model.posts), done.judgments, done.judges) == (1, calls, [], [])
    assert why in done.stopped


def test_runs_that_the_endpoint_rejects_are_not_retried_and_do_not_stop_the_rest(judge, model):
    model.script = [(400, "context length exceeded")] * 4
    done = judge()
    assert (len(model.posts), len(done.failed), len(done.judgments)) == (5, 4, 1)
    assert [one["run_id"] for one in judge().judgments] == [one["run_id"] for one in done.failed]


@pytest.mark.parametrize("slow", [SILENCE, TRICKLE])
def test_the_timeout_covers_the_whole_answer(judge, model, slow):
    model.script = [slow] * 2
    done = judge("--timeout", 0.2, "--max-calls", 2)
    assert (done.calls, done.judgments) == (2, [])
    assert done.failed[0]["reason"] == "The endpoint did not answer within 0.2 s."


def test_an_endpoint_that_has_gone(judge):
    with ScriptedModel() as gone:
        pass
    done = judge("--endpoint", gone.url, "--sample", 1)
    assert (done.code, done.calls) == (1, 3)
    assert "ClientConnectorError" in done.failed[0]["reason"]


UNUSABLE = {
    "prose": (completion("All steps look fine."), "not JSON"),
    "prose around": (completion(f"Sure: {json.dumps(GOOD)}"), "not JSON"),
    "deep": (completion("[" * 50_000), "not JSON"),
    "a list": (completion("[]"), "the run's steps"),
    "a step short": (completion({"step_0": step()}), "the run's steps"),
    "a step more": (completion(GOOD | {"step_2": step()}), "the run's steps"),
    "a verdict": (completion(GOOD | {"path": "pass"}), "the run's steps"),
    "no answers": (completion(GOOD | {"step_1": {"reason": ""}}), "five answers"),
    "a field more": (completion(GOOD | {"step_1": step(score="yes")}), "five answers"),
    "a boolean": (completion(GOOD | {"step_1": step(necessary=True)}), "other than yes"),
    "an object": (completion(GOOD | {"step_1": step(necessary={})}), "other than yes"),
    "no reason": (completion(GOOD | {"step_1": step(None)}), "not text"),
    "twice": (completion('{"step_0": 1, ' + json.dumps(GOOD)[1:]), "twice"),
    "cut off": (completion(GOOD, "length"), "cut off"),
    "refused": (completion(None), "refused"),
    "long": (completion(GOOD | {"step_1": step("x" * limits.JUDGE_REPLY_CHARACTERS)}), "too large"),
    "inflating": ((200, gzip.compress(b" " * 8 * limits.MIB), {"Content-Encoding": "gzip"}), "too large"),
}


@pytest.mark.parametrize(("answer", "why"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_reply_is_counted_as_such_and_never_as_a_yes(judge, model, answer, why):
    model.script = [answer]
    done = judge("--sample", 1)
    [judgment], [calibration] = done.judgments, done.judges
    assert why in judgment["unusable"]
    assert (done.code, calibration["unusable"]) == (1, 1)
    assert calibration["questions"][0]["answers"] == {"yes": 0, "no": 0, "unknown": 0, "unusable": 2}


def test_an_unusable_reply_is_paid_for_again_only_on_request(judge, model):
    model.script = [completion("?")]
    assert [judge().calls, judge().calls] == [5, 0]
    again = judge("--retry-unusable")
    assert (again.calls, again.judges[0]["runs"], again.judges[0]["unusable"]) == (1, 5, 0)


def test_a_fenced_reply_is_read_and_its_reasons_are_made_fit_to_keep(judge, model):
    reply = json.dumps({"step_0": step("x" * 2000), "step_1": step("half \ud83d")})
    model.script = [completion(f"```json\n{reply}\n```\n")]
    [judgment] = judge("--sample", 1).judgments
    assert [one["reason"] for one in judgment["steps"]] == ["x" * limits.JUDGE_REASON_CHARACTERS, "half ?"]


def test_the_key_goes_to_the_endpoint_and_nowhere_else(judge, model, pipeline, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-service")
    judge("--max-calls", 1)
    assert "Authorization" not in model.posts[0].headers

    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\r\n")
    model.script = [completion(GOOD | {"step_1": step(f"I saw {KEY}")}), (401, f"Wrong key: {KEY}")]
    done = judge()
    assert model.posts[1].headers["Authorization"] == f"Bearer {KEY}"
    assert (KEY in str(done), str(done).count("[key]")) == (False, 2)
    assert rows_with(pipeline.context.store, KEY) | files_with(tmp_path, KEY) == set()

    with ScriptedModel() as elsewhere:
        model.script = [(307, "", {"Location": f"{elsewhere.url}/chat/completions"})]
        assert "no redirect" in judge().stopped
    assert elsewhere.posts == []


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_request(judge, model, ending):
    fields = ("temperature=0", "reasoning_effort=low", "max_completion_tokens=null")
    options = [part for field in fields for part in ("--parameter", field)]
    judge("--sample", 1, "--endpoint", f"{model.url}{ending}?api-version=1", *options)
    [post] = model.posts
    body = json.loads(post.body)
    assert post.path == "/v1/chat/completions?api-version=1"
    assert body.keys() == {"model", "messages", "response_format", "temperature", "reasoning_effort"}
    assert (body["model"], body["temperature"], body["reasoning_effort"]) == ("judge-1", 0, "low")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--model", "m"], "need --endpoint"),
        (["--endpoint", "URL"], "give --model"),
        (["--endpoint", "no-scheme/v1", "--model", "m"], "http://"),
        (["--endpoint", "WITH_PASSWORD", "--model", "m"], "no credentials"),
        (["--endpoint", "URL", "--model", "m", "--parameter", "temperature"], "NAME=VALUE"),
        (["--endpoint", "URL", "--model", "m", "--parameter", "n=50"], "cannot set n"),
        (["--endpoint", "URL", "--model", "m", "absent"], "There is no run"),
        (["--endpoint", "URL", "--model", "m", "absent", "--agent", "a"], "either runs or filters"),
    ],
)
def test_bad_options_cost_no_call(command, model, tmp_path, options, error):
    urls = {"URL": model.url, "WITH_PASSWORD": model.url.replace("//", "//me:hunter2@")}
    code, _, errors = command("judge", "--data", tmp_path, *(urls.get(one, one) for one in options))
    assert (code, model.posts) == (2, [])
    assert error in errors
    assert "hunter2" not in errors
