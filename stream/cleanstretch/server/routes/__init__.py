"""The web port: health, metrics, the API and the pages over HTTP."""
