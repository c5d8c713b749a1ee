"""What runs inside the agent's process under `eval`. It starts once an attempt, so it imports little."""
