"""The built-in pages. They know a station and the API's operations, and nothing of the HTTP server."""
