"""The built-in pages. They use a `LedgerContext` and the API's operations, and know nothing of the HTTP server."""
