import json

import pytest

from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.runs import half_of, task_of

POLICY = """
version: 1
agents:
  shop:
    tools:
      get_order: {effect: read}
      refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
"""


def exchange(tool, result):
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": '{"order_id": "A100"}'}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(result)},
    ]


def run(name, reward, answer):
    messages = [
        {"role": "user", "content": "Refund A100."},
        *exchange("get_order", {"total": 42.5}),
        *exchange("refund_order", {"status": "ok"}),
        {"role": "assistant", "content": answer},
    ]
    return json.dumps({"id": name, "domain": "shop", "labels": {"reward": reward}, "messages": messages})


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return [str(tmp_path), "--policy", str(tmp_path / "policy.yaml")]


def test_each_seeded_fault_is_counted_over_the_runs_that_could_take_it(tmp_path, arguments, capsys):
    runs = [run("told", 1, "I refunded $42.50."), run("silent", 0, "Goodbye.")]
    (tmp_path / "runs.jsonl").write_text("\n".join(runs))
    main(arguments)
    printed = capsys.readouterr().out
    assert "`unverified_claim` | 1 of 2 (50.0%)" in printed
    assert "`write_before_verify` | 2 of 2 (100.0%)" in printed
    assert "`ungrounded_figure` | 1 of 1 (100.0%)" in printed
    assert "`unverified_claim` | 0 of 1 (0.0%) | 0 of 1 (0.0%)" in printed


def test_a_folder_with_no_run_is_an_error(arguments, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert "no transcript" in capsys.readouterr().err


def test_a_draft_from_the_other_half_has_not_seen_the_run(tmp_path, capsys):
    tasks = {half_of({"id": f"shop/{n}/0", "domain": "shop"}): f"shop/{n}/0" for n in range(20)}
    blind = json.loads(run(tasks[1], 0, "Goodbye."))
    del blind["messages"][1:3]
    (tmp_path / "runs.jsonl").write_text(run(tasks[0], 1, "Goodbye.") + "\n" + json.dumps(blind))
    main([str(tmp_path), "--half", "1"])
    printed = capsys.readouterr().out
    assert "| No policy | all | 0 of 1 (0.0%) | none |" in printed
    assert "| Drafted from the other half | all | 1 of 1 (100.0%) | none |" in printed
    assert "| Drafted from the runs graded | all | 0 of 1 (0.0%) | none |" in printed


@pytest.mark.parametrize(
    ("domain", "one", "other"),
    [
        ("airline", "tau-bench/airline/gpt-4o/7/0", "tau2/airline/a/b/7/3"),
        ("workbench", "workbench/email/gpt-4/7", "workbench/email/claude-2/7"),
    ],
)
def test_runs_of_one_task_share_a_half(domain, one, other):
    tasks = [task_of({"id": name, "domain": domain}) for name in (one, other, other.replace("/7", "/8"))]
    assert tasks[0] == tasks[1] != tasks[2]
