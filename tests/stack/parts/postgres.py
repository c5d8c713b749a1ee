import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.stack.parts.provision import program
from tests.stack.parts.server import HOST, Server, free_port


class Postgres(Server):
    """PostgreSQL with a superuser that needs no password, at `url`."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self):
        # PostgreSQL refuses to run as root, and no other user may enter pytest's own folders.
        super().__init__(tempfile.mkdtemp(prefix="cleanstretch-postgres-"))
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.url = f"postgresql://postgres@{HOST}:{self.port}/postgres"
        postgres = Path(program("postgres")).resolve()
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        initdb = [postgres.with_name("initdb"), *options, "data"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
        self.command = [postgres, "-D", "data", "-h", HOST, "-p", str(self.port), "-k", "", "-F"]

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def ready(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
