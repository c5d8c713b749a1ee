"""The release decision, from the recorded runs of a candidate and of a baseline."""
