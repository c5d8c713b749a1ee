"""Puts the built-in detectors, plugins and CEL rules to work on a run."""
