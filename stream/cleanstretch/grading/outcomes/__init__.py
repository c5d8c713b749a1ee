"""A run's outcome verdict, and the probes that it needs."""
