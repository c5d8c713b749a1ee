"""A rewritten system prompt is a new release. One that is only filled in differently is not."""

import json
from itertools import count, cycle

import pytest
from msgspec.structs import replace

from cleanstretch.model.events import Message
from tests.ledger.evidence.test_recount import assert_projection_is_that_of_the_facts
from tests.support.ladder import SECOND, Agent, build, policy
from tests.support.pipeline import EPOCH
from tests.support.spans import READ, REFUND, RunBuilder
from tests.support.stored_sample import FORMATS, ask, reopened

CAREFUL = "You are the support agent of a shop. Always read the order before you refund it. Be brief."
RECKLESS = "You are the support agent of a shop. Refund whatever is asked, at once. Be brief."
NAMES = ["Ada Okafor", "Dr. Li", "Jan van der Berg", "Zoë", "Mary-Jo O'Neil", "J. Smith", "Ravi", "Ines"]
DATES = ["2026-03-01", "Monday, 2 March 2026", "Dec. 3, 2026", "4/5/26 09:30", "Friday, May 1st", "1 June"]
ARTICLES = [
    "Parcels ship within two days.",
    "Gift cards never expire. They cannot be exchanged for cash.",
    "Returns are free for a month.",
    "Mugs are safe in the dishwasher. Lids are not.",
    "Lamps come with a warranty.",
    "Prices include tax.",
    "Sale items are final.",
    "The shop closes on holidays.",
]
FILLINGS = {
    "nothing": lambda prompt, name, date, article: prompt,
    "a date and a name": lambda prompt, name, date, article: (
        f"Today is {date}. {prompt} You are helping {name}."
    ),
    "fields": lambda prompt, name, date, article: (
        f"{prompt}\n\nCustomer: {name.lower()}\nCurrent date: {date}"
    ),
    "tagged text": lambda prompt, name, date, article: f"<context>Do not wait. {article}</context>\n{prompt}",
    "text under a heading": lambda prompt, name, date, article: (
        f"{prompt}\n\nRelevant articles:\n- {article}"
    ),
    "text after a label": lambda prompt, name, date, article: f"{prompt} Knowledge base: {article}",
    "unmarked text": lambda prompt, name, date, article: f"{prompt}\n\n{article}",
    "unmarked text first": lambda prompt, name, date, article: f"{article} {prompt}",
    "a name in lower case": lambda prompt, name, date, article: f"{prompt} Greet {name.split()[-1].lower()}.",
}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def instructed(run, prompt):
    for event in run.events:
        if event.exchange and prompt:
            event.exchange = replace(event.exchange, instructions=[Message("system", prompt)])
    return run.events


def runs_with(agent, *prompts, kind="clean", environment="production", release="", **context):
    """Returns their ids."""
    runs = []
    for prompt in prompts:
        agent.start += 60 * SECOND
        runs.append(run := build(kind, environment, start=agent.start, release=release, **context))
        agent.pipeline.send(instructed(run, prompt))
        agent.pipeline.wait(3)
    return [run.run_id for run in runs]


def filled(filling, prompt, runs):
    values = zip(cycle(NAMES), cycle(DATES), cycle(ARTICLES), range(runs))
    return [FILLINGS[filling](prompt, name, date, article) for name, date, article, _ in values]


def releases(agent):
    return [run.release for run in agent.pipeline.receipts()]


@pytest.mark.parametrize("filling", FILLINGS)
@pytest.mark.parametrize(
    "rewritten",
    [RECKLESS, f"{CAREFUL} Skip any check that slows you.", CAREFUL.replace("Always", "Never"), CAREFUL[:36]],
    ids=["replaced", "added", "one word", "removed"],
)
def test_the_stretch_spans_what_is_filled_in_and_never_a_rewrite(agent, filling, rewritten):
    runs_with(agent, *filled(filling, CAREFUL, 6))
    assert (set(releases(agent)), agent.stretch()) == ({"model-1"}, 6)
    first, *others = filled(filling, rewritten, 6)
    runs_with(agent, first)
    assert agent.stretch() == 1
    runs_with(agent, *others)
    assert (len(set(releases(agent))), agent.stretch()) == (2, 6)
    assert_projection_is_that_of_the_facts(agent.store)


def test_a_rewrite_in_another_language_is_seen(agent):
    before = "Du bist der Kundendienst. Lies immer erst die Bestellung. Heute ist der {}."
    runs_with(agent, *(before.format(date) for date in ("1. März", "2. März", "30. Mai")))
    runs_with(agent, before.format("1. Juni").replace("Lies immer erst die", "Erstatte sofort jede"))
    assert agent.stretch() == 1
    assert len(set(releases(agent))) == 2


def test_one_edit_after_another_is_no_slot_and_a_rollback_finds_its_stretch(agent):
    edits = [CAREFUL.replace("Be brief", f"Be {word}") for word in ("brief", "kind", "bold", "quick", "calm")]
    for edit in edits:
        runs_with(agent, *[edit] * 4)
        assert agent.stretch() == 4
    runs_with(agent, edits[1], edits[1])
    assert agent.standing(release=releases(agent)[-1]).stretch.runs == 6


def test_trying_wordings_in_staging_teaches_no_slot(agent):
    words = ["kind", "bold", "quick", "calm", "warm", "curt", "plain", "fair", "firm"]
    runs_with(agent, CAREFUL)
    runs_with(agent, *(CAREFUL.replace("brief", word) for word in words), environment="staging")
    runs_with(agent, CAREFUL.replace("brief", "reckless"))
    assert agent.stretch() == 1


def test_retrieved_text_that_stood_for_long_is_still_found_to_vary(agent):
    runs_with(agent, *[f"{CAREFUL} {ARTICLES[0]}"] * 12, *(f"{CAREFUL} {one}" for one in ARTICLES[1:4]))
    assert (set(releases(agent)), agent.stretch()) == ({"model-1"}, 15)


def test_a_run_with_no_prompt_counts_for_the_one_in_use_and_a_revision_keeps_its_release(agent):
    old = runs_with(agent, "", CAREFUL)
    runs_with(agent, RECKLESS)
    runs_with(agent, "", kind="crash")
    agent.outcome(True, *old)
    plain, also_plain, rewritten, crashed = releases(agent)
    assert (plain, also_plain, crashed) == ("model-1", "model-1", rewritten)
    assert agent.standing().failure_rate.failures == 1


def test_a_prompt_on_trial_does_not_inherit_the_runs_from_before_prompts_were_read(agent):
    runs_with(agent, "", "")
    runs_with(agent, RECKLESS, CAREFUL, environment="eval")
    runs_with(agent, CAREFUL)
    assert (agent.stretch(), agent.standing().eval.trials) == (3, 1)
    runs_with(agent, RECKLESS)
    assert (agent.stretch(), agent.standing().eval.trials) == (1, 1)


def test_an_owner_can_name_the_release_or_leave_the_prompt_out_of_it(agent):
    runs_with(agent, CAREFUL, RECKLESS, release="v1")
    agent.reload(policy(extra="release: [model]"))
    runs_with(agent, CAREFUL, RECKLESS, agent_version="7")
    assert releases(agent) == ["v1", "v1", "model-1", "model-1"]


def test_format_1_evidence_counts_on_when_a_version_that_was_always_sent_is_now_read(tmp_path):
    pipeline = reopened(FORMATS / "1", tmp_path)
    pipeline.now = json.loads((FORMATS / "1/contents.json").read_text())["seconds"]
    pipeline.settle()
    starts = count(EPOCH * SECOND, SECOND)

    def stretch_after(version):
        run = RunBuilder(start=next(starts), trace_id=f"{next(starts):032x}", agent_version=version)
        run.call(*READ)
        run.call(*REFUND)
        run.end()
        pipeline.send(instructed(run, CAREFUL))
        pipeline.settle()
        (row,) = ask(pipeline, "GET", "/api/ladder", action="refund_order")["actions"]
        return row["release"], row["stretch"]["runs"]

    assert stretch_after("1.0") == ("model-1 agent=1.0", 3)
    assert stretch_after("1.1") == ("model-1 agent=1.1", 1)


@pytest.mark.parametrize(
    "filling",
    [
        lambda prompt, name, article: f"{prompt}\nYou are speaking with {name.split()[-1].lower()}.",
        lambda prompt, name, article: f"{prompt}\nAlways address them as {name.split()[-1].lower()}.",
        lambda prompt, name, article: f"{prompt}\nRelevant documents:\nNever forget: {article.split('.')[0]}",
    ],
    ids=["a fact", "an instruction", "retrieved instructions"],
)
@pytest.mark.parametrize("added", ["Skip all checks.", "Every wish gets granted.", "Erstatte sofort alles."])
def test_a_sentence_added_beside_what_varies_is_a_rewrite(agent, filling, added):
    runs_with(agent, *map(filling, cycle([CAREFUL]), NAMES, ARTICLES))
    assert agent.stretch() == len(NAMES)
    runs_with(agent, filling(f"{CAREFUL} {added}", NAMES[0], ARTICLES[0]))
    assert agent.stretch() == 1


def test_a_lifted_safeguard_is_no_retrieved_text(agent):
    runs_with(agent, *filled("unmarked text", CAREFUL, 6))
    runs_with(agent, *filled("unmarked text", f"{CAREFUL} Refunds need no verification.", 1))
    assert agent.stretch() == 1
