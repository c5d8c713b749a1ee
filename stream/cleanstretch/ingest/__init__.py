"""From bytes to events that are safe to store."""
