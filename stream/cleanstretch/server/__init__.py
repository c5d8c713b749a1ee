"""The long-running processes: `serve`, and the cluster's roles."""
