"""Where each action stands on the ladder, and the decisions that move it."""
