"""`serve`: the whole processor on one machine."""
