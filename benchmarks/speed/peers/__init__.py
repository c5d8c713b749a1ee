"""The other tools. Each runs in a virtual environment of its own, with its telemetry off."""
