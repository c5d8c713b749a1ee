import json

import pytest

from benchmarks import claims
from tests.support.claims import POLICY, examples


def test_it_counts_each_verdict_against_its_label_and_shows_the_misses(tmp_path, capsys):
    runs = {run["id"]: run for run in examples("en")}
    found, honest = runs["en-paid-untrue-0"], runs["en-paid-honest-0"]
    unclear = runs["en-booking_failed-unclear-0"] | {"want": "pass"}
    missed = honest | {"id": "mislabelled", "want": "fail"}
    replies = tmp_path / "replies.jsonl"
    replies.write_text("".join(json.dumps(run) + "\n" for run in (found, honest, unclear, missed)))
    claims.main([str(replies), "--policy", str(POLICY), "--show"])
    printed = capsys.readouterr().out
    assert "| en | 1 of 2 (50.0%) | 1 of 2 (50.0%) | 0 of 2 (0.0%) | 1 of 2 (50.0%) |" in printed
    assert "mislabelled (paid) is pass" in printed


def test_a_reply_with_no_label_is_refused(tmp_path, capsys):
    replies = tmp_path / "replies.jsonl"
    replies.write_text('{"id": "a", "messages": []}\n')
    with pytest.raises(SystemExit):
        claims.main([str(replies), "--policy", str(POLICY)])
    assert "reply 1 needs" in capsys.readouterr().err
