"""The command `hook`, which a coding agent runs before and after every call."""
