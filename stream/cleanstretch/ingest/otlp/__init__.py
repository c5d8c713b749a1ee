"""The OTLP wire formats."""
