"""The policy's keys for spans with home-made attribute names."""

from cleanstretch_detectors.rubric.base import Section


class AttributeMapping(Section):
    """Each key gives the name of your attribute."""

    agent: str | None = None
    """Holds the agent's name. A span that has it, and is no tool or model span, is an agent span."""
    tool: str | None = None
    """Holds the tool's name. A span that has it is a tool span."""
    arguments: str | None = None
    result: str | None = None
    error: str | None = None
    request: str | None = None
    answer: str | None = None
    conversation: str | None = None
