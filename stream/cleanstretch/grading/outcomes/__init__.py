"""A run's outcome verdict, its posted approvals, and the probes that it needs."""
