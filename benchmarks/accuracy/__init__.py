"""Measures the detectors on recorded runs, as they are and with faults put in. See docs/accuracy.md."""
