"""The telemetry of Claude Code and Codex, which tell of one call in a span, in log events, or in both."""
