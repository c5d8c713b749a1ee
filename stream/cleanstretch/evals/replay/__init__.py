"""Runs an agent on its cases, in a sandbox."""
