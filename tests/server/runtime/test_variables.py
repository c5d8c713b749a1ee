import json
import os
import signal

from tests.support.probing import policy_with
from tests.support.server import Served, eventually


def test_variables_that_are_not_set_are_named_at_the_start_and_after_a_reload(tmp_path):
    target = {"url": {"staging": "${TRACKER_URL}"}, "headers": {"Authorization": "Bearer ${TRACKER_KEY}"}}
    keys, policy = json.loads(policy_with(target, {"get": "/tickets"})), tmp_path / "policy.yaml"
    policy.write_text(json.dumps(keys))
    with Served(tmp_path, "--policy", policy, env=os.environ | {"TRACKER_KEY": "set"}) as server:
        said = server.log.read_text()
        assert "TRACKER_URL is not set. The probe target 'tracker' of support-agent needs it." in said
        assert "TRACKER_KEY" not in said
        policy.write_text(json.dumps(keys | {"webhook": {"url": "${HOOK_URL}"}}))
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "HOOK_URL is not set. The webhook needs it." in server.log.read_text())
