"""Removes runs' content by age, by size and on request, and keeps their evidence."""
