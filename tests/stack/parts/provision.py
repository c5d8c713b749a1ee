"""Finds the real programs that the stack tests run, and fetches those that are missing.

`python -m tests.stack.parts.provision [PART...]` fetches ahead of time; otherwise a part is fetched at
its first use. Builds are cached outside the checkout, under a digest of their recipe.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
VERCEL_EXAMPLE = HERE.parents[2] / "examples" / "vercel_ai_guard"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cleanstretch-stack"
COLLECTOR_BUILDER = "go.opentelemetry.io/collector/cmd/builder@v0.165.0"

# Debian package, and the names that its program goes by there and elsewhere.
PROGRAMS = {
    "redis": ("redis-server", ["redis-server"]),
    "prometheus": ("prometheus", ["prometheus"]),
    "promtool": ("prometheus", ["promtool"]),
    "alertmanager": ("prometheus-alertmanager", ["prometheus-alertmanager", "alertmanager"]),
    "amtool": ("prometheus-alertmanager", ["amtool"]),
    "postgres": ("postgresql", ["postgres"]),
    "chromium": ("chromium", ["chromium", "chromium-browser", "google-chrome"]),
    "docker-compose": ("docker-compose", ["docker-compose"]),
    "openssl": ("openssl", ["openssl"]),
    "java": ("default-jre-headless", ["java"]),
    "mvn": ("maven", ["mvn"]),
}


def program(name):
    """The path of one of PROGRAMS, installed first if it is missing and this is root on Debian."""
    package, names = PROGRAMS[name]
    if not _find(names):
        with _lock("apt"):
            if not _find(names):
                _apt_install(package)
    return _find(names)


def kafka():
    """The folder of the broker's jars."""

    def fetch(folder):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        _run([program("mvn"), "--batch-mode", "--quiet", "-f", "kafka-pom.xml", goal], cwd=folder)

    return _cached("kafka", HERE / "kafka-pom.xml", fetch) / "target" / "dependency"


def collector():
    """The path of a Collector built from collector-manifest.yaml."""

    def build(folder):
        if not shutil.which("go"):
            raise RuntimeError("The stack tests build a Collector: install a current Go toolchain.")
        env = os.environ | {"CGO_ENABLED": "0", "GOFLAGS": "-gcflags=all=-dwarf=false"}
        generate = ["--config", "collector-manifest.yaml", "--skip-compilation"]
        _run(["go", "run", COLLECTOR_BUILDER, *generate], cwd=folder, env=env)
        _run(["go", "build", "-ldflags=-s -w", "-o", "../otelcol", "."], cwd=folder / "source", env=env)

    return _cached("collector", HERE / "collector-manifest.yaml", build) / "otelcol"


def node_packages():
    """A folder whose node_modules hold what package.json pins."""
    return _cached("node", HERE / "package.json", _npm_install)


def vercel_packages():
    """A folder whose node_modules hold what the Vercel AI SDK's example pins."""
    return _cached("vercel", VERCEL_EXAMPLE / "package.json", _npm_install)


def coding_agents():
    """A folder whose node_modules hold Claude Code and Codex."""
    return _cached("coding-agents", HERE / "coding_agents" / "package.json", _npm_install)


def _npm_install(folder):
    _run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"], cwd=folder)


def _find(names):
    # Debian keeps the PostgreSQL server off the PATH.
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    return next((path for name in names if (path := shutil.which(name, path=os.pathsep.join(folders)))), None)


def _apt_install(package):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise RuntimeError(
            f"The stack tests need Debian's package {package}, or the same program: install it."
        )
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    apt = ["apt-get", "--quiet=2", "--option", "DPkg::Lock::Timeout=600"]
    with _services_held_back():
        _run([*apt, "update"], env=env)
        _run([*apt, "install", "--yes", "--no-install-recommends", package], env=env)


@contextmanager
def _services_held_back():
    """Debian starts a server as it installs it, unless this script says no. One already there decides."""
    policy = Path("/usr/sbin/policy-rc.d")
    if policy.exists():
        yield
        return
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    try:
        yield
    finally:
        policy.unlink()


def _cached(name, recipe, build):
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.read_bytes()).hexdigest()[:12]}"
    with _lock(folder.name):
        if not (folder / "complete").exists():
            folder.mkdir(exist_ok=True)
            shutil.copy(recipe, folder)
            build(folder)
            (folder / "complete").touch()
    return folder


@contextmanager
def _lock(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _run(command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **options)


if __name__ == "__main__":
    builds = {"kafka": kafka, "collector": collector, "coding-agents": coding_agents}
    for part in sys.argv[1:] or [*PROGRAMS, *builds]:
        print(f"{part}: {builds[part]() if part in builds else program(part)}", flush=True)
