from cleanstretch.evals.replay.pairing import nest_under_framework
from cleanstretch.ingest.otlp.records import Source, Span

MS = 1_000_000


def theirs(span_id, start, end, order):
    attributes = {"tool.name": "refund", "input.value": order}
    return Span("t", span_id, "", "refund", start * MS, end * MS, attributes, Source({}, "framework"))


def ours(start, order, parent="top"):
    attributes = {"gen_ai.tool.name": "refund", "gen_ai.tool.call.arguments": f'{{"id": "{order}"}}'}
    return Span("t", "", parent, "", start * MS, start * MS, attributes, Source({}, "cleanstretch.agent"))


def test_each_framework_span_takes_one_call_the_one_with_its_arguments():
    framework = [theirs("a", 0, 50, "A10"), theirs("b", 0, 50, "A1"), theirs("c", 0, 50, "A1")]
    calls = [ours(5, "A1", parent="c"), ours(10, "A1"), ours(20, "A10"), ours(30, "A1"), ours(90, "A2")]
    nest_under_framework([*framework, theirs("over", 60, 70, "A2"), *calls])
    assert [call.parent_id for call in calls] == ["c", "b", "a", "top", "top"]
