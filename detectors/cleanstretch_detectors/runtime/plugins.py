"""Finds users' Python detectors through their entry points."""

from cleanstretch_detectors.detector import Detector

GROUP = "cleanstretch.detectors"


def load_detector(name: str) -> type[Detector]:
    """Raises ValueError, worded for the policy's author."""
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    if name not in installed.names:
        others = ", ".join(sorted(installed.names)) or "none"
        raise ValueError(f"no installed package has the entry point {name!r} in {GROUP}; installed: {others}")
    try:
        kind = installed[name].load()
    except Exception as error:
        raise ValueError(f"{installed[name].value} cannot be imported: {error!r}") from error
    if not (isinstance(kind, type) and issubclass(kind, Detector)):
        raise ValueError(f"{installed[name].value} is not a subclass of cleanstretch_detectors.Detector")
    if getattr(kind, "name", None) != name:
        raise ValueError(f"{installed[name].value} must set name = {name!r}, like its entry point")
    if getattr(kind, "severity", None) not in ("line", "fault", "note"):
        raise ValueError(f"{installed[name].value} must set severity to line, fault or note")
    return kind
