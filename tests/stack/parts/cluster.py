"""cleanstretch's cluster roles, as real processes on loopback."""

import json
from contextlib import ExitStack
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.stack.parts.server import HOST, Server, free_port, wait_until
from tests.support.server import PROGRAM, fetch

REDACTION_KEY = "the stack tests' key"


class Role(Server):
    """`cleanstretch cluster NAME`, or `serve`. Each setting goes in as its CLEANSTRETCH_ variable."""

    def __init__(self, folder, name, **settings):
        super().__init__(folder)
        ports = {f"{each}_port": free_port() for each in ("web", "otlp_http", "otlp_grpc")}
        self.address = f"{HOST}:{ports['web_port']}"
        self.web = f"http://{self.address}"
        self.otlp_http = f"http://{HOST}:{ports['otlp_http_port']}"
        self.otlp_grpc = f"{HOST}:{ports['otlp_grpc_port']}"
        self.command = [*PROGRAM, name] if name == "serve" else [*PROGRAM, "cluster", name]
        self.env = {
            f"CLEANSTRETCH_{key.upper()}": str(value)
            for key, value in (ports | settings).items()
            if value is not None
        }
        self.headers = {}

    def ready(self):
        return fetch(f"{self.web}/readyz")[0] == 200

    def export(self, body, content_type="application/json", path="/v1/traces"):
        return fetch(self.otlp_http + path, body, {"Content-Type": content_type})[0]

    def get(self, path):
        status, body = fetch(self.web + path, headers=self.headers)
        assert status == 200, body
        return json.loads(body)

    def run_ids(self):
        """Of every closed run, with its path."""
        found, cursor = [], ""
        while cursor is not None:
            page = self.get(f"/api/runs?limit=1000&cursor={cursor}")
            found += [(run["run_id"], run["path"]) for run in page["runs"]]
            cursor = page["next"]
        return found

    def samples(self, name):
        text = fetch(f"{self.web}/metrics", headers=self.headers)[1].decode()
        families = text_string_to_metric_families(text)
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(each.value for each in self.samples(name) if labels.items() <= each.labels.items())

    def partitions(self):
        """Those that a worker reads."""
        return {int(each.labels["partition"]) for each in self.samples("cleanstretch_consumer_lag")}


class Cluster(ExitStack):
    """Starts roles with shared settings, and kills them at the end of its `with` block."""

    def __init__(self, folder, kafka, store, **settings):
        super().__init__()
        self.folder = Path(folder)
        self.roles = []
        shared = {"kafka": kafka.address, "ledger": store.url, "redaction_key": REDACTION_KEY}
        self.settings = shared | {"session_timeout": 6} | settings

    def role(self, name, **settings):
        """Not yet started."""
        self.roles.append(Role(self.folder / f"{name}-{len(self.roles)}", name, **self.settings | settings))
        self.callback(self.roles[-1].kill)
        return self.roles[-1]

    def start(self, *names, **settings):
        """Side by side. Returns once all are ready."""
        roles = [self.role(name, **settings).launch() for name in names]
        return [role.await_ready() for role in roles]

    def __exit__(self, kind, error, traceback):
        if error:
            for role in self.roles:
                if role.process:
                    error.add_note(f"--- {role.folder.name}\n{role.log[-3000:]}")
        return super().__exit__(kind, error, traceback)


def wait_until_graded(web, spans, seconds=120):
    """Until the journal has at least so many spans, and no trace is open."""

    def graded():
        return web.metric("cleanstretch_spans_total") >= spans and not web.metric("cleanstretch_open_traces")

    wait_until(graded, f"{spans} spans to be graded", seconds)
