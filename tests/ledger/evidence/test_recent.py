from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from tests.support.pipeline import EPOCH, Pipeline
from tests.support.spans import LEAK, POLICY, READ, REFUND, RunBuilder


def test_the_strip_shows_a_line_that_broke_the_stretch_from_a_run_without_the_action(tmp_path):
    pipeline = Pipeline.in_folder(tmp_path, POLICY)
    for number, calls in enumerate([[READ, REFUND], [LEAK], [LEAK, READ, REFUND], [READ], [READ, REFUND]]):
        run = RunBuilder(start=(EPOCH - 60 + number) * 10**9)
        for call in calls:
            run.call(*call)
        pipeline.send(run.end())
    pipeline.settle()
    strips = {
        standing.action: [run.mark for run in standing.recent]
        for standing in get_ladder.handle(pipeline.caller, LadderQuery()).actions
    }
    assert strips["refund_order"] == ["clean", "line", "line", "clean"]
    assert strips["*"] == ["clean", "line", "line", "clean", "clean"]
