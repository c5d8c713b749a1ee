"""The single-process server, and the receivers that the cluster gateway shares with it."""
