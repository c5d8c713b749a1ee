"""What a run counts for on the ladder, and what a bar asks of those counts. Nothing here reads a store."""
