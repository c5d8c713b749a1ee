import shutil
import subprocess

import redis

from tests.stack.parts.certificate import Certificate
from tests.stack.parts.provision import program
from tests.stack.parts.server import DEPLOY, HOST, Server, free_port


class Redis(Server):
    """Redis from deploy/redis.conf, at `url`. With `tls`, `url` also names the authority to trust."""

    def __init__(self, folder, tls=False):
        super().__init__(folder)
        self.port = free_port()
        self.command = [program("redis"), DEPLOY / "redis.conf", "--bind", HOST, "--dir", self.folder]
        if tls:
            self.certificate = Certificate(self.folder)
            self.url = f"rediss://{HOST}:{self.port}/0?ssl_ca_certs={self.certificate.file}"
            self.command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self.command += ["--tls-cert-file", self.certificate.file]
            self.command += ["--tls-key-file", self.certificate.key_file]
        else:
            self.url = f"redis://{HOST}:{self.port}/0"
            self.command += ["--port", str(self.port)]

    def client(self):
        return redis.Redis.from_url(self.url)

    def follow(self, primary):
        with self.client() as client, primary.client() as source:
            source.config_set("repl-diskless-sync-delay", 0)
            client.replicaof(HOST, primary.port)

    def has_all_of(self, primary):
        with self.client() as client, primary.client() as source:
            written, state = source.info("replication")["master_repl_offset"], client.info("replication")
        return state["master_link_status"] == "up" and state["slave_repl_offset"] >= written

    def promote(self):
        with self.client() as client:
            client.replicaof("NO", "ONE")

    def back_up(self, file):
        """As docs/reference/operations.md says to."""
        cli = str(program("redis")).replace("redis-server", "redis-cli")
        subprocess.run([cli, "-u", self.url, "--rdb", file], check=True, capture_output=True)
        return file

    def restore(self, file):
        """As docs/reference/operations.md says to."""
        self.stop()
        folder = self.folder / "appendonlydir"
        shutil.rmtree(folder)
        folder.mkdir()
        shutil.copy(file, folder / "ledger.rdb")
        (folder / "appendonly.aof.manifest").write_text("file ledger.rdb seq 1 type b\n")
        self.start()

    def ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False
