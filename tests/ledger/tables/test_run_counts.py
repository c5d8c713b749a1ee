from cleanstretch.ledger.metrics import catalog
from tests.support.ladder import FIRST_START, Agent, build


def test_a_crash_is_counted_once_even_when_its_top_span_comes_late(tmp_path):
    agent = Agent(tmp_path)
    agent.outcome(False, *agent.does("crash", "clean"))
    *early, top = build("crash", start=FIRST_START).events
    for events in (early, [top]):
        agent.pipeline.send(events)
        agent.pipeline.settle()
    assert agent.pipeline.counts(catalog.CRASHED_RUNS) == {("support-agent", "production"): 2}
    assert len(agent.pipeline.receipts(crashed=True)) == 2
