"""The end state in the target system: checks, and the probes that make them."""
