"""The webhook that carries each finding: its outbox, its message and its delivery."""
