"""The helper's spans, through the real SDK, as they read on a receipt."""

import asyncio
import functools
import inspect
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

import pytest
from opentelemetry.sdk.trace import TracerProvider

from cleanstretch import agent


@agent.tool
def get_order(order_id: str, verbose: bool = False) -> dict:
    """Reads an order."""
    return {"order_id": order_id}


@agent.tool(name="refund_order", hide=["connection"])
async def refund(connection, order_id):
    return {"status": "ok"}


def steps_of(agent_runs):
    [receipt] = agent_runs.receipts()
    return receipt.steps


def test_a_run_gives_a_whole_receipt(agent_runs):
    request = {"id": "c1", "function": {"name": "get_order", "arguments": '{"order_id": "A1"}'}}
    with agent.run("support", "Refund A1", prompt_version="7", job="refunds", environment="prod") as run:
        with agent.model_call("small", "Refund A1", tools=[{"name": "get_order"}]) as call:
            call.respond({"role": "assistant", "tool_calls": [request]}, input_tokens=9, output_tokens=2)
        with agent.call_id("c1"):
            get_order("A1")
        with agent.approval("edited", by="support-lead"):
            asyncio.run(refund(object(), order_id="A1"))
        run.answer("Done.")
        run.check("refunded", True)
    [receipt] = agent_runs.receipts()
    assert (receipt.run_id, receipt.agent, receipt.environment) == (run.id, "support", "production")
    assert (receipt.path, receipt.outcome, receipt.answer, receipt.job) == (
        "pass",
        "pass",
        "Done.",
        "refunds",
    )
    assert receipt.release.startswith("small prompt=7 tools=")
    assert (receipt.tokens.input, receipt.tokens.output) == (9, 2)
    assert [(step.tool, step.arguments, step.result, step.call_id) for step in receipt.steps] == [
        ("get_order", {"order_id": "A1"}, {"order_id": "A1"}, "c1"),
        ("refund_order", {"order_id": "A1"}, {"status": "ok"}, ""),
    ]
    assert [step.approval and step.approval.by for step in receipt.steps] == [None, "support-lead"]


class ReadTimeout(Exception):
    pass


class HttpError(Exception):
    status_code = 403


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (KeyError("A9"), "error"),
        (TimeoutError(), "unknown"),
        (ReadTimeout(), "unknown"),
        (asyncio.CancelledError(), "unknown"),
        (PermissionError("no"), "denied"),
        (HttpError("no"), "denied"),
    ],
)
def test_an_error_reaches_the_caller_and_the_receipt(agent_runs, error, status):
    @agent.tool
    def failing():
        raise error

    with agent.run("support"), pytest.raises(type(error)) as raised:
        failing()
    assert raised.value is error
    assert steps_of(agent_runs)[0].status == status


def test_arguments_are_recorded_as_sent_even_if_the_tool_changes_them(agent_runs):
    @agent.tool
    def drain(items):
        items.clear()

    with agent.run("support"):
        drain([1, 2])
    assert steps_of(agent_runs)[0].arguments == {"items": [1, 2]}


def test_any_value_is_recorded_and_returned_untouched(agent_runs):
    @dataclass
    class Price:
        amount: Decimal

    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle, lazy = [], iter("ab")
    cycle.append(cycle)
    value = {
        "price": Price(Decimal("1.50")),
        "cycle": cycle,
        "half": "\ud800",
        "nan": float("nan"),
        7: {2, 1},
    }
    value |= {"hostile": Hostile(), "lazy": lazy}
    with agent.run("support"):
        assert agent.tool(lambda: value, name="read")() is value
    result = steps_of(agent_runs)[0].result
    assert (result["price"], result["cycle"], result["7"]) == ({"amount": "1.50"}, ["<cycle>"], [1, 2])
    assert list(lazy) == ["a", "b"]


@pytest.mark.parametrize("large", ["x" * 1_100_000, [{"n": "x" * 1000}] * 1100], ids=["text", "records"])
def test_a_result_past_the_limit_is_marked_as_truncated(agent_runs, large):
    with agent.run("support"):
        agent.tool(lambda: large, name="read")()
    assert steps_of(agent_runs)[0].truncated == ["result"]


async def test_generators_methods_and_wrapped_coroutines(agent_runs):
    class Shop:
        @agent.tool
        def pages(self, count):
            yield from range(count)

        @agent.tool
        @staticmethod
        async def stream(count):
            for number in range(count):
                yield number

    async def inner(count):
        return count

    wrapped = agent.tool(functools.wraps(inner)(lambda count: inner(count)))
    with agent.run("support"):
        assert list(Shop().pages(2)) == [0, 1]
        assert [number async for number in Shop.stream(3)] == [0, 1, 2]
        assert await wrapped(4) == 4
    assert [(step.tool, step.arguments, step.result) for step in steps_of(agent_runs)] == [
        ("pages", {"count": 2}, [0, 1]),
        ("stream", {"count": 3}, [0, 1, 2]),
        ("inner", {"count": 4}, 4),
    ]


def test_a_tool_inside_a_tool_does_not_take_its_call_id(agent_runs):
    with agent.run("support"), agent.call_id("c1"):
        agent.tool(lambda: get_order("A1"), name="look_up")()
    assert [(step.tool, step.call_id) for step in steps_of(agent_runs)] == [
        ("look_up", "c1"),
        ("get_order", ""),
    ]


def test_bind_keeps_a_thread_in_the_run(agent_runs):
    with agent.run("support"), ThreadPoolExecutor(2) as pool:
        list(pool.map(agent.bind(get_order), ["A1", "A2"]))
    assert len(steps_of(agent_runs)) == 2


def test_drafts_rejections_and_unresolved_endings(agent_runs):
    with agent.run("support") as run:
        with agent.draft():
            get_order("A1")
        agent.rejected("refund_order", {"order_id": "A1"}, by="support-lead")
        run.unresolved("no answer from the bank")
    [receipt] = agent_runs.receipts()
    drafted, stopped = [*receipt.steps, *receipt.proposals]
    assert (drafted.draft, stopped.approval.decision) == (True, "rejected")
    assert receipt.labels["unresolved"] == "no answer from the bank"


def test_content_can_be_switched_off(agent_runs, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "false")
    with agent.run("support", "secret"):
        get_order("A1")
    assert steps_of(agent_runs)[0].missing == ["arguments", "result"]


def test_a_broken_provider_never_reaches_the_agent(caplog):
    provider = TracerProvider(id_generator=object(), shutdown_on_exit=False)
    with agent.run("support", provider=provider) as run:
        assert get_order("A1") == {"order_id": "A1"}
        run.answer("Here.")
    assert "Could not record" in caplog.text


def test_frameworks_see_the_function_and_no_way_round_it():
    assert (get_order.__name__, get_order.__doc__) == ("get_order", "Reads an order.")
    assert str(inspect.signature(get_order)) == "(order_id: str, verbose: bool = False) -> dict"
    assert inspect.iscoroutinefunction(refund)
    assert inspect.unwrap(get_order) is get_order


def test_a_tool_that_a_framework_reports_is_left_alone_outside_eval():
    assert agent.tool(traced=False)(steps_of) is steps_of


def test_hiding_a_parameter_that_is_not_there_is_an_error():
    with pytest.raises(TypeError, match="no parameter 'pasword'"):
        agent.tool(lambda password: None, name="log_in", hide=["pasword"])


def test_it_keeps_an_existing_provider_and_imports_nothing_of_the_server():
    script = """
import sys
import weakref
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from cleanstretch import agent
trace.set_tracer_provider(mine := TracerProvider())
agent.configure("shop")
assert trace.get_tracer_provider() is mine
print(*sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = done.stdout.split()
    ours = {".".join(name.split(".")[:2]) for name in loaded if name.startswith("cleanstretch")}
    assert ours == {"cleanstretch", "cleanstretch.agent"}
    assert {"aiohttp", "pydantic", "msgspec", "grpc", "requests"}.isdisjoint(loaded)


def test_an_exception_that_cannot_be_assigned_to_passes_through_every_block(agent_runs):
    @dataclass(frozen=True)
    class Refusal(Exception):
        reason: str

    @agent.tool
    def failing():
        raise Refusal("closed")

    with pytest.raises(Refusal) as raised, agent.run("support"), agent.model_call("small", ""), agent.draft():
        failing()
    assert raised.traceback[-1].name == "failing"
    assert steps_of(agent_runs)[0].status == "error"


def test_what_is_sent_or_thrown_into_a_generator_reaches_it(agent_runs):
    @agent.tool
    def talk():
        try:
            yield (yield "first")
        except ValueError:
            yield "caught"

    @agent.tool
    async def talk_later():
        try:
            yield (yield "first")
        except ValueError:
            yield "caught"

    async def listen(source):
        heard = [await anext(source), await source.asend("sent"), await source.athrow(ValueError())]
        return heard + [item async for item in source]

    with agent.run("support"):
        source = talk()
        heard = [next(source), source.send("sent"), source.throw(ValueError()), *source]
        assert heard == asyncio.run(listen(talk_later())) == ["first", "sent", "caught"]
    assert [step.result for step in steps_of(agent_runs)] == [heard, heard]


def test_items_are_recorded_as_yielded_and_a_long_stream_is_not_held(agent_runs):
    class Chunk(str):
        pass

    @agent.tool
    def pages():
        page = []
        for number in range(2):
            page.append(number)
            yield page

    @agent.tool
    def download():
        for _ in range(30):
            yield Chunk("x" * 100_000)

    with agent.run("support"):
        list(pages())
        chunks = download()
        first = weakref.ref(next(chunks))
        next(chunks)
        assert first() is None
        assert len(list(chunks)) == 28
    paged, downloaded = steps_of(agent_runs)
    assert (paged.result, downloaded.truncated) == ([[0], [0, 1]], ["result"])


def test_a_function_with_no_signature_and_a_history_of_none(agent_runs):
    with agent.run("support", "Which is larger?", history=None):
        assert agent.tool(max)(1, 2) == 2
    [receipt] = agent_runs.receipts()
    assert (receipt.messages[0].text, receipt.steps[0].arguments) == ("Which is larger?", {"args": [1, 2]})


def test_an_approval_ends_when_the_model_is_asked_again(agent_runs):
    with agent.run("support", "Refund A1"), agent.approval("approved", by="lee"):
        for order in ("A1", "A2"):
            with agent.model_call("small", "Go on") as call:
                call.respond("One more.")
            asyncio.run(refund(object(), order_id=order))
    assert [step.approval and step.approval.by for step in steps_of(agent_runs)] == ["lee", None]


def test_a_pending_call_is_resumed_by_the_next_run(agent_runs):
    with agent.run("support", "Refund A1", conversation="c") as first:
        agent.pending("refund_order", {"order_id": "A1"})
    with agent.run("support", conversation="c"), agent.approval("approved"):
        asyncio.run(refund(object(), order_id="A1"))
    paused, resumed = agent_runs.receipts()
    assert (paused.paused, paused.steps, [step.waiting for step in paused.proposals]) == (True, [], [True])
    assert (resumed.resumes, resumed.steps[0].approval.decision) == (first.id, "approved")
