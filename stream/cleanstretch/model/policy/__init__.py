"""The policy file and the server's settings."""
