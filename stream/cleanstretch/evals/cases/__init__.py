"""Case files, and the world that a case stands in for."""
