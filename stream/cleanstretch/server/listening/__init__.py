"""How a server listens, and who may call it."""
