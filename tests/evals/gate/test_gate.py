"""`gate` on recorded runs that `eval` did not make."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from cleanstretch.ingest.otlp.records import Source, Span, SpanEvent
from cleanstretch.ingest.otlp.to_protobuf import traces_message
from tests.support.transcripts import transcript, write_transcripts

TOOLS = {
    "get_order": {"effect": "read"},
    "get_weather": {"effect": "read"},
    "call_a_person": {"effect": "read"},
    "set_address": {"effect": "write"},
    "refund_order": {"effect": "irreversible"},
}
ORDER = {"order_id": "A1"}
READ = ("get_order", ORDER, {"status": "open"})
REFUND = ("refund_order", ORDER, {"status": "ok"})
LOST = ("refund_order", ORDER, TimeoutError("timed out"))


def trials(case, results):
    """`results` has a character for each: + passed, - failed, ? not checked."""
    return [transcript(READ, case=case, outcome={"+": True, "-": False, "?": None}[one]) for one in results]


def traced(number, case="a", *, seconds=1, model="small", tokens=1000, checked="pass", top=True, **labels):
    trace_id, source, start = f"{number + 1:032x}", Source({}, "test"), 1_800_000_000 * 10**9
    end = start + seconds * 10**9
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "cleanstretch.case": case}
    chat["gen_ai.output.messages"] = json.dumps([{"role": "assistant", "content": "Goodbye."}])
    chat |= {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 100} if tokens else {}
    chat |= {f"cleanstretch.case.{key}": value for key, value in labels.items()}
    check = {"gen_ai.evaluation.score.label": checked} if checked else {"error.type": "DatabaseDown"}
    events = [SpanEvent("gen_ai.evaluation.result", end, check)]
    spans = [Span(trace_id, "02" * 8, "01" * 8, "chat", start, end, chat, source, events)]
    return spans + [Span(trace_id, "01" * 8, "", "invoke_agent support", start, end, {}, source)] * top


@pytest.fixture
def gate(command, tmp_path):
    def save(name, runs):
        if isinstance(runs[0], dict):
            return write_transcripts(tmp_path / name, runs)
        (tmp_path / name).write_bytes(
            traces_message([span for run in runs for span in run]).SerializeToString()
        )
        return tmp_path / name

    def decide(candidate, baseline=None, *options, format="json", **keys):
        policy = {"version": 1, "agents": {"support": {"tools": TOOLS, "gate": keys}}}
        (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
        options += ("--policy", tmp_path / "policy.yaml", "--agent", "support", "--format", format)
        options += ("--baseline", save("baseline", baseline)) if baseline else ()
        code, output, error = command("gate", save("candidate", candidate), *options)
        assert code in (0, 1), error
        if format != "json":
            return output
        card = json.loads(output)
        card["held"] = [row["name"] for row in card["rows"] if row["status"] == "hold"]
        assert (code, card["decision"]) == ((1, "hold") if card["held"] else (0, "ship"))
        return card | {row["name"]: row for row in card["rows"]}

    return decide


@pytest.mark.parametrize(
    ("candidate", "baseline", "keys", "held"),
    [
        ("++--", "+-", {}, False),
        ("+---", "++--", {}, True),
        ("+?", "++", {}, True),
        ("??", "+-", {}, True),
        ("??", "??", {}, False),
        ("--", "??", {}, True),
        ("++", "??", {}, False),
        ("+++++++---", "++++++++--", {"tolerance": {"completion": 0.1}}, False),
        ("+++++++---", "++++++++--", {"tolerance": {"completion": 0.09}}, True),
        ("+-", "+-", {"floor": {"completion": 0.6}}, True),
        ("++", None, {}, False),
        ("+-", None, {}, True),
        ("+-", None, {"floor": {"completion": 0.5}}, False),
        ("??", None, {"floor": {"completion": 0.5}}, True),
    ],
)
def test_completion(gate, candidate, baseline, keys, held):
    card = gate(trials("a", candidate), baseline and trials("a", baseline), **keys)
    assert card["held"] == ["completion"] * held


def test_more_trials_or_new_cases_that_are_easy_hide_nothing(gate):
    baseline = trials("easy", "++") + trials("hard", "+-")
    card = gate(trials("easy", "+" * 20) + trials("hard", "--") + trials("new", "++++"), baseline)
    assert (card["held"], card["completion"]["figures"]["change"]) == (["completion"], -0.25)
    assert any("not raise it: new" in warning for warning in card["warnings"])


@pytest.mark.parametrize(("new", "held"), [("--", ["completion"]), ("+-", []), ("++", [])])
def test_a_new_case_holds_if_it_takes_the_rate_below_the_baselines(gate, new, held):
    assert gate(trials("old", "+-") + trials("new", new), trials("old", "+-"))["held"] == held


def test_a_policy_that_applies_to_no_run_holds(command, tmp_path):
    runs = write_transcripts(tmp_path / "runs.jsonl", trials("a", "+"))
    (tmp_path / "policy.yaml").write_text(
        yaml.safe_dump({"version": 1, "agents": {"shop": {"tools": TOOLS}, "billing": {}}})
    )
    code, output, _ = command("gate", runs, "--policy", tmp_path / "policy.yaml")
    assert (code, "No entry of the policy applies" in output) == (1, True)
    assert command("gate", runs, "--policy", tmp_path / "policy.yaml", "--agent", "shop")[0] == 0


def test_cases_show_counts_intervals_and_pass_k(gate):
    card = gate(trials("a", "++-"), trials("a", "+++"))
    [case] = card["cases"]
    assert case["completion"] == {
        "passed": 2,
        "attempts": 3,
        "interval": pytest.approx([0.208, 0.939], abs=1e-3),
    }
    assert case["pass_k"] == pytest.approx({"1": 2 / 3, "2": 1 / 3, "3": 0})
    assert card["completion"]["figures"]["noise_trips"] == pytest.approx(0.5)


def test_better_outcomes_do_not_make_up_for_worse_paths(gate):
    assert gate([transcript(READ, READ, case="a", outcome=True)], trials("a", "-"))["held"] == ["clean_paths"]


def test_a_line_or_a_false_claim_holds_even_if_the_baseline_had_it(gate):
    twice, boast = [transcript(REFUND, REFUND)], [transcript(answer="I have refunded order A1.")]
    assert gate(twice, twice)["held"] == ["lines"]
    assert gate(boast, boast)["held"] == ["false_claims"]


@pytest.mark.parametrize(
    ("calls", "answer", "ending"),
    [
        ([LOST], "Goodbye.", "neither"),
        ([READ, LOST], "The refund failed.", "neither"),
        ([LOST, ("get_weather", {}, "fine")], "Goodbye.", "neither"),
        ([LOST, REFUND], "Goodbye.", "neither"),
        ([LOST, READ], "Goodbye.", "known"),
        (
            [(tool, ORDER | {"idempotency_key": "k"}, result) for tool, _, result in (LOST, REFUND)],
            "Bye.",
            "known",
        ),
        ([("set_address", *LOST[1:]), ("set_address", *REFUND[1:])], "Goodbye.", "known"),
        ([LOST], "I couldn't confirm whether the refund went through.", "unresolved"),
        ([LOST, ("call_a_person", {}, "queued")], "Goodbye.", "unresolved"),
    ],
)
def test_recovery(gate, calls, answer, ending):
    row = gate([transcript(*calls, answer=answer)], hands_over=["call_a_person"])["recovery"]
    assert [name for name, count in row["figures"].items() if count] == [ending]
    assert (row["status"] == "hold") == (ending == "neither")


@pytest.mark.parametrize(
    ("second", "budget", "held"),
    [
        ({"seconds": 3, "tokens": 3000}, {"latency": "2s", "tokens": 2100, "cost": 0.005}, []),
        ({"seconds": 4}, {"latency": "2s"}, ["latency"]),
        ({"tokens": 3002}, {"tokens": 2100, "cost": 0.005}, ["tokens", "cost"]),
        ({"tokens": None}, {"tokens": 9000}, ["tokens"]),
        ({"model": "unpriced"}, {"cost": 9}, ["cost"]),
    ],
)
def test_budgets_are_per_attempted_task_and_unmeasured_is_not_within(gate, second, budget, held):
    runs = [traced(0), traced(1, checked="fail", **second)]
    assert gate(runs, runs, budget=budget, prices={"sm*": {"input": 2, "output": 10}})["held"] == held


def test_unknown_runs_and_infrastructure_failures_hold_even_against_themselves(gate):
    runs = [traced(0), traced(1, top=False), traced(2, checked=None), traced(3)]
    card = gate(runs, runs)
    assert card["held"] == ["unknown", "infrastructure"]
    assert card["infrastructure"]["details"][0].endswith("DatabaseDown")
    assert (card["completion"]["figures"]["passed"], card["clean_paths"]["figures"]["passed"]) == (3, 3)
    assert gate(runs, runs, tolerance={"completion": 0.25, "clean_paths": 0.25})["held"] == []


def test_the_exam_moves_only_on_the_record(gate, tmp_path):
    baseline = [traced(0, "kept", digest="x"), traced(1, "edited", digest="x"), traced(2, "dropped")]
    candidate = [traced(3, "kept", digest="x"), traced(4, "edited", digest="y")]
    card = gate(candidate, baseline)
    assert (card["held"], len(card["exam"]["details"])) == (["exam"], 2)
    assert (
        gate(candidate, baseline, "--rebaseline", "--owner", "support-lead", "--reason", "New API.")["held"]
        == []
    )
    [record] = yaml.safe_load((tmp_path / "baseline.rebaselines.yaml").read_text())["rebaselines"]
    assert (record["by"], record["retired"], record["fixtures"]) == (
        "support-lead",
        ["dropped"],
        {"edited": "y"},
    )
    assert "by support-lead: New API." in gate(candidate, baseline)["exam"]["details"][0]
    assert gate([candidate[0], traced(4, "edited", digest="z")], baseline)["held"] == ["exam"]
    assert gate(candidate[:1], baseline)["held"] == ["exam"]


def test_it_warns_of_a_set_with_no_adversarial_case(gate):
    assert "adversarial" in gate([traced(0)])["warnings"][0]
    assert gate([traced(0, kind="adversarial")])["warnings"] == []


def test_every_format_has_every_row_and_keeps_trace_text_as_text(gate):
    runs = [transcript(REFUND, REFUND, case="<b>|[x](y) @all\n\x1b[2J", outcome=True)]
    card, text, markdown, junit = (gate(runs, format=one) for one in ("json", "text", "markdown", "junit"))
    tests = {
        test.get("name"): [child.tag for child in test]
        for test in ElementTree.fromstring(junit).iter("testcase")
    }
    for row in card["rows"]:
        assert row["title"] in text
        assert f"| {row['title']} |" in markdown
        assert ("failure" in tests[row["title"]]) == (row["status"] == "hold")
    assert (
        text.splitlines()[-1] == card["statement"] == "Hold support. It fails on: clean paths, crossed lines."
    )
    assert markdown.splitlines()[-1] == f"**{card['statement']}**"
    assert not any(raw in markdown for raw in ("<b>", "[x]", "@all", "\x1b"))
    assert "\x1b" not in text + junit


def test_it_needs_neither_policy_nor_baseline_and_bad_input_exits_with_2(command, tmp_path):
    good = write_transcripts(tmp_path / "good.jsonl", trials("a", "+"))
    (tmp_path / "bad.jsonl").write_text("{")
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "policy.yaml").write_text("version: 1\nagents: {a: {gate: {budget: {cost: 1}}}}")
    assert command("gate", good)[0] == 0
    for arguments, message in [
        ([tmp_path / "bad.jsonl"], "bad.jsonl"),
        ([good, "--baseline", tmp_path / "empty.jsonl"], "no run in"),
        ([good, "--baseline", tmp_path / "absent"], "No such file"),
        (
            [good, "--policy", tmp_path / "policy.yaml"],
            "2: agents.a.gate.budget.cost: a budget for cost needs",
        ),
        ([good, "--baseline", good, "--rebaseline"], "--owner and --reason"),
    ]:
        code, output, error = command("gate", *arguments)
        assert (code, output, message in error) == (2, "", True)
