from tests.stack.parts.provision import program
from tests.stack.parts.server import DEPLOY, HOST, Server, fetch, free_port

CONFIG = DEPLOY / "alertmanager" / "alertmanager.yml"


class Alertmanager(Server):
    """Alertmanager from deploy/, which posts to /production, /staging and /team of a `Receiver`."""

    def __init__(self, folder, receiver):
        super().__init__(folder)
        self.address = f"{HOST}:{free_port()}"
        config = CONFIG.read_text().replace("http://host.docker.internal:5001", receiver.url)
        (self.folder / CONFIG.name).write_text(config)
        self.command = [
            program("alertmanager"),
            f"--config.file={CONFIG.name}",
            "--storage.path=data",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]

    def ready(self):
        return fetch(f"http://{self.address}/-/ready")
