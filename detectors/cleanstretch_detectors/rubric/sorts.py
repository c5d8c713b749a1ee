"""The policy's keys for a shell or a dispatcher that its name does not give away."""

from cleanstretch_detectors.rubric.base import Section


class Shell(Section):
    argument: str | None = None
    """The argument that holds the command line, if it has no usual name such as `command`."""
    program: str | None = None
    """The one program that the tool runs, such as kubectl, where the line leaves it out."""


class Dispatch(Section):
    tool: str
    """The argument that names the tool to call."""
    arguments: str | None = None
    """The argument that holds that tool's arguments, if it has no usual name such as `arguments`."""
