"""A model's opinion of what counting cannot settle. It is kept apart, and changes no verdict."""
