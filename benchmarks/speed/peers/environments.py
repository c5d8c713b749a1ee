"""Installs each peer, at its first use, under the user's cache folder."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cleanstretch-peers"
REQUIREMENTS = {
    "agentevals": ["agentevals-cli==0.11.0"],
    "phoenix": ["arize-phoenix==20.26.1", "opentelemetry-sdk<1.45", "opentelemetry-instrumentation>=0.50b0"],
    "tracelint": ["tracelint==0.14.0"],
    "dunetrace": ["dunetrace==0.5.7"],
    "governance": ["agent-governance-toolkit-core==5.0.0"],
    "invariant": ["invariant-ai==0.3.5"],
}


def title_of(peer):
    return REQUIREMENTS[peer][0].replace("==", " ")


def python_of(peer):
    recipe = hashlib.sha256(repr((REQUIREMENTS[peer], sys.version)).encode()).hexdigest()[:8]
    folder = CACHE / f"{peer}-{recipe}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        print(f"Installing {title_of(peer)} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        pip = [python, "-m", "pip", "--disable-pip-version-check", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *REQUIREMENTS[peer]], check=True, stdout=sys.stderr)
        finished.touch()
    return python


def offline_variables(home):
    """A peer's whole environment, so that it inherits no exporter, key or proxy."""
    return {
        "HOME": str(home),
        "PATH": os.defpath,
        "DO_NOT_TRACK": "1",
        "OTEL_SDK_DISABLED": "true",
        "HF_HUB_OFFLINE": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
