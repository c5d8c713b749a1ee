import pytest

from cleanstretch.evals.judge.prompt import QUESTIONS
from cleanstretch.ledger.tables.labels import StepLabel
from cleanstretch.server.api.reviews import LabelRequest, label_run
from tests.support.judging import completion, step
from tests.support.refunds import refund, send


def mark(pipeline, run, good, owner="lead", index=0):
    steps = [StepLabel(index, **dict.fromkeys(QUESTIONS, good))]
    label_run.handle(pipeline.caller, LabelRequest(run.run_id, "good" if good else "bad", "", steps, owner))


@pytest.fixture
def compare(pipeline, model, judge):
    """Takes how many runs have each pair of a reviewer's label and the judge's answer."""

    def call(pairs):
        wanted = [pair for pair, count in pairs.items() for _ in range(count)]
        runs = send(pipeline, *(refund(answer, blind=True) for _, answer in wanted))
        for run, (good, _) in zip(runs, wanted, strict=True):
            mark(pipeline, run, good)
        model.opinion = lambda item: step(**dict.fromkeys(QUESTIONS, item["arguments"]["order_id"]))
        return judge().judges[0]

    return call


def test_the_figures_are_those_worked_out_on_paper(compare, command, tmp_path):
    judge = compare({(True, "yes"): 20, (True, "no"): 5, (False, "yes"): 10, (False, "no"): 15})
    for row in judge["questions"]:
        # Observed 0.7, and by chance 0.5 * 0.6 + 0.5 * 0.4.
        assert row["kappa"] == pytest.approx(0.4)
        assert row["agreed"] == {"count": 35, "of": 50, "interval": pytest.approx([0.5625, 0.8090], abs=1e-4)}
        assert [(row[rate]["count"], row[rate]["of"]) for rate in ("caught", "false_alarms")] == [
            (15, 25),
            (5, 25),
        ]
        assert row["standing"] == "disagrees"
    printed = " ".join(command("judge", "--data", tmp_path)[1].split())
    assert "necessary 20/50 35/50 70% (56-81%) 0.40 15/25 60% 5/25 20% disagrees" in printed
    assert "Uncalibrated" in printed


@pytest.mark.parametrize(
    ("pairs", "kappa", "standing"),
    [
        ({(True, "yes"): 10, (False, "no"): 10}, 1, "calibrated"),
        ({(True, "yes"): 11, (False, "no"): 9}, 1, "too_few_labels"),
        ({(True, "yes"): 20}, None, "too_few_labels"),
        ({(True, "yes"): 15, (False, "yes"): 10}, 0, "disagrees"),
        ({(True, "yes"): 10, (False, "unknown"): 10}, 1 / 3, "disagrees"),
        ({(True, "not an answer"): 10, (False, "no"): 10}, 1 / 3, "disagrees"),
    ],
    ids=["right", "few bad", "no bad", "always yes", "abstains", "unusable"],
)
def test_only_agreement_on_enough_good_and_bad_steps_calibrates(
    compare, command, tmp_path, pairs, kappa, standing
):
    judge = compare(pairs)
    assert (judge["questions"][0]["kappa"], judge["questions"][0]["standing"]) == (kappa, standing)
    assert judge["calibrated"] == (standing == "calibrated")
    assert ("Uncalibrated" in command("judge", "--data", tmp_path)[1]) != judge["calibrated"]


def test_a_step_counts_once_by_its_reviewers_majority_and_each_model_apart(pipeline, judge, model):
    split, outvoted, _ = send(pipeline, *(refund(blind=True) for _ in range(3)))
    for run, votes in ((split, [True, False]), (outvoted, [True, False, False])):
        for number, good in enumerate(votes):
            mark(pipeline, run, good, f"reviewer-{number}")
    row = judge().judges[0]["questions"][0]
    assert (row["disputed"], row["agreed"]["of"], row["caught"]["count"], row["caught"]["of"]) == (1, 1, 0, 1)
    model.script = [completion({"step_0": step(necessary="no")})] * 3
    assert judge("--model", "judge-2").judges[0]["questions"][0]["caught"]["count"] == 1
    assert judge().judges[0]["questions"][0] == row


def test_a_label_follows_its_call_when_a_late_span_renumbers_the_steps(pipeline, judge, model):
    run = refund(blind=True, ended=False)
    first = run.events[0]
    late = run.tool("run_sql", {}, [], start=first.start - 2, end=first.start - 1)
    pipeline.send([event for event in run.end() if event is not late])
    pipeline.settle()
    mark(pipeline, run, False)
    pipeline.send([late])
    pipeline.settle()
    model.opinion = lambda item: step(necessary="no" if item["tool"] == "refund_order" else "yes")
    done = judge()
    assert [one["tool"] for one in done.judgments[0]["steps"]] == ["run_sql", "refund_order"]
    assert (
        done.judges[0]["questions"][0]["agreed"]["count"],
        done.judges[0]["questions"][0]["agreed"]["of"],
    ) == (1, 1)
