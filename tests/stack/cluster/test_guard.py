import json

from tests.stack.parts.cluster import REDACTION_KEY, Role
from tests.support.captures import SUPPORT_POLICY
from tests.support.guarding import REFUND, response
from tests.support.server import fetch


def test_the_web_role_answers_by_the_clusters_policy(redis, tmp_path):
    question = {
        "agent": "support-agent",
        "messages": [{"role": "user", "content": "Hello."}, response(REFUND)],
    }
    with Role(tmp_path, "web", ledger=redis.url, redaction_key=REDACTION_KEY, policy=SUPPORT_POLICY) as web:
        status, body = fetch(f"{web.web}/api/guard", question)
    assert status == 200, body
    assert "write_before_verify" in json.loads(body)["decisions"][0]["detectors"]
