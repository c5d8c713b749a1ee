"""A store in PostgreSQL, with views for people's own SQL. It needs the `postgres` extra."""
