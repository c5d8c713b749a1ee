"""The session logs of coding agents. Each turn becomes a trace in the GenAI conventions."""
