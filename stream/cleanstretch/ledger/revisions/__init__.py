"""Changing a stored trace's receipts: on closing, late input, review and regrade."""
