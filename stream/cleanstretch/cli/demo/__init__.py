"""Example agents, some weeks of their past, and a tour of what the server makes of them."""
