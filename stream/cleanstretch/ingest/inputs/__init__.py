"""Recorded runs: files of OTLP requests, and chat transcripts."""
