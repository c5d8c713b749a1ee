import socket
import subprocess

from tests.stack.parts import provision
from tests.stack.parts.server import DEPLOY, HOST, Server, free_port

CONFIGS = DEPLOY / "collector"


class Collector(Server):
    """A Collector that takes OTLP at `http_url` and `grpc_address`, with metrics at `metrics_address`."""

    def __init__(self, folder, configs, **env):
        super().__init__(folder)
        self._http_port, metrics_port = free_port(), free_port()
        self.http_url = f"http://{HOST}:{self._http_port}"
        self.grpc_address = f"{HOST}:{free_port()}"
        self.metrics_address = f"{HOST}:{metrics_port}"
        self.command = [provision.collector(), *(f"--config={config}" for config in configs)]
        self.env = env | {
            "COLLECTOR_HTTP_ADDRESS": f"{HOST}:{self._http_port}",
            "COLLECTOR_GRPC_ADDRESS": self.grpc_address,
            "COLLECTOR_METRICS_HOST": HOST,
            "COLLECTOR_METRICS_PORT": str(metrics_port),
            "COLLECTOR_QUEUE_DIRECTORY": str(self.folder / "queue"),
        }

    @classmethod
    def direct(cls, folder, otlp_url, **env):
        """Delivers to the OTLP/HTTP port of `serve` or of a gateway."""
        configs = [CONFIGS / "base.yaml", CONFIGS / "direct.yaml"]
        return cls(folder, configs, CLEANSTRETCH_OTLP_URL=otlp_url, **env)

    @classmethod
    def to_kafka(cls, folder, kafka):
        configs = [CONFIGS / "base.yaml", CONFIGS / "kafka.yaml"]
        return cls(folder, configs, COLLECTOR_KAFKA_BROKER=kafka.address)

    def validate(self):
        return subprocess.run([*self.command, "validate"], env=self.env, capture_output=True, text=True)

    def ready(self):
        socket.create_connection((HOST, self._http_port)).close()
        return True
