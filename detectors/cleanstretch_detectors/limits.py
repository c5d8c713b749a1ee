"""The limits that detectors apply. `cleanstretch.model.limits` lists them with all the others."""

SQL_CHARACTERS = 100_000
SQL_DEPTH = 60
"""Levels of parentheses."""
SQL_STEPS = 500_000
"""Steps of reasoning about one text."""
MESSAGE_CHARACTERS = 200_000
"""One message that is searched for claims and figures."""
MESSAGE_FIGURES = 200
"""Figures of one message that are traced to a source."""
FAILURE_CHARACTERS = 4_000
"""How much of each end of an error is read to tell a denial or a timeout from a rejection."""
RULE_CALLS = 2_000
"""Calls in the lists `earlier` and `steps` that a CEL rule may search."""
TOOL_NAME_CHARACTERS = 256
"""A tool's name without its namespace."""
SHELL_CHARACTERS = 200_000
"""One command line."""
SHELL_COMMANDS = 1_000
"""Commands in one line."""
SHELL_DEPTH = 60
"""Levels of a line's syntax tree."""
SHELL_WRAPPERS = 6
"""Programs such as `sudo` and `bash -c` around one command."""
