"""Letting go of what runs said, by age, by size and on request, while their evidence stays."""
