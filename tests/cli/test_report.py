import json

import pytest

from cleanstretch.cli import main
from tests.server.web import hostile
from tests.server.web.browsing import NOW
from tests.support.pipeline import Pipeline


@pytest.fixture
def printed(tmp_path, capsys):
    pipeline = Pipeline.in_folder(tmp_path, hostile.POLICY)
    for events in hostile.runs(NOW):
        pipeline.send(events)
    pipeline.wait(5)

    def printed(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*arguments, "--data", str(tmp_path), "--until", "2027-01-16"])
        assert not ended.value.code
        return capsys.readouterr().out

    return printed


def test_each_format_tells_the_same_and_keeps_a_traces_text_as_text(printed):
    text, markdown = printed("report"), printed("report", "--format", "markdown")
    assert json.loads(printed("report", "--format", "json"))["current"]["runs"] == 2
    for output in (text, markdown):
        assert "2 runs (10 Jan to 16 Jan 2027), against 0 runs" in output
        assert "No price is known" in output
        assert not {"\x1b", "\u202e"} & {*output}
    assert "| Cost per run | unknown | unknown |" in markdown
    outside_code = "".join("".join(line.split("`")[::2]) for line in markdown.splitlines())
    assert ("<script>" in markdown, "<" in outside_code) == (True, False)


def test_runs_are_searched_and_listed_with_their_requests(printed):
    assert printed("runs", "--q", "ALERT(2)").count("</pre></title>") >= 2
    assert "No closed run matches" in printed("runs", "--q", "alert(3)")
