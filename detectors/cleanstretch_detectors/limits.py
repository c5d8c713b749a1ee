"""The limits that detectors apply. `cleanstretch.limits` lists them with all the others."""

SQL_CHARACTERS = 100_000
SQL_DEPTH = 60
"""Levels of parentheses."""
MESSAGE_CHARACTERS = 200_000
"""One message that is searched for claims and figures."""
