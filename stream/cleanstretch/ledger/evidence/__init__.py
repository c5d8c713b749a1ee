"""Promotion evidence: a projection of the facts, and what the ladder makes of it."""
