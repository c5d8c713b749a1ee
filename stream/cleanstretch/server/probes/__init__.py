"""Looks up the end state in the target system."""
