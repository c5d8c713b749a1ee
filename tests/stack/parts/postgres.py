import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.stack.parts.provision import program
from tests.stack.parts.server import HOST, Server, free_port, wait_until


class Postgres(Server):
    """PostgreSQL with a superuser that needs no password, at `url`."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self, primary=None, *, fsync=False):
        """With a `primary`, it is a replica of that."""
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
        if primary:
            copy = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", f"--dbname={primary.url}"]
            initdb = [postgres.with_name("pg_basebackup"), *copy, "--pgdata=data"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
        self.command = [postgres, "-D", "data", "-h", HOST, "-p", str(self.port), "-k", ""]
        self.command += [] if fsync else ["-F"]

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def sql(self, query, *parameters):
        with self.connect() as db:
            cursor = db.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """Returns its URL."""
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def wait_for_replica(self):
        """From now on, a commit is answered only once a replica has it."""
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        wait_until(
            lambda: self.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"), "a replica"
        )

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]

    def kill(self):
        """With no checkpoint and no goodbye. SIGKILL would leave the processes that serve connections."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def ready(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


def url_of(*servers):
    return f"postgresql://postgres@{','.join(f'{HOST}:{server.port}' for server in servers)}/postgres"
