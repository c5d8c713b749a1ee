import json
from urllib.parse import urlencode

import yaml

from tests.stack.parts.provision import program
from tests.stack.parts.server import DEPLOY, HOST, Server, fetch, free_port

CONFIGS = DEPLOY / "prometheus"


class Prometheus(Server):
    """Prometheus from deploy/prometheus/, at `url`, with other addresses and intervals of one second.

    `cleanstretch` and `collector` list each job's host:port targets. Rules keep their `for` durations.
    """

    def __init__(self, folder, cleanstretch, collector=(), alertmanager=None, pages_url=None, token=None):
        super().__init__(folder)
        address = f"{HOST}:{free_port()}"
        self.url = f"http://{address}"
        text = (CONFIGS / "prometheus.yml").read_text()
        if token:
            (self.folder / "cleanstretch.token").write_text(f"{token}\n")
            text = text.replace("# authorization:", "authorization:")
        config = yaml.safe_load(text)
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        if pages_url:
            config["global"]["external_labels"]["cleanstretch_url"] = pages_url
        config["rule_files"] = [str(CONFIGS / name) for name in config["rule_files"]]
        alertmanagers = [alertmanager.address] if alertmanager else []
        config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": alertmanagers}]}]
        targets = {"cleanstretch": cleanstretch, "collector": collector}
        for job in config["scrape_configs"]:
            job.pop("dns_sd_configs", None)
            job["static_configs"] = [{"targets": list(targets[job["job_name"]])}]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.command = [
            program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
            # An alert that fires before Alertmanager is discovered would otherwise wait a minute.
            "--rules.alert.resend-delay=1s",
        ]

    def query(self, expression):
        """An instant query's samples, as (labels, value)."""
        answer = json.loads(fetch(f"{self.url}/api/v1/query?{urlencode({'query': expression})}"))
        return [(sample["metric"], float(sample["value"][1])) for sample in answer["data"]["result"]]

    def ready(self):
        return fetch(f"{self.url}/-/ready")
