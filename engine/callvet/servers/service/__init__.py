"""`callvet serve`: the engine over HTTP. openapi.yaml describes the API, and docs/guides/service.md explains it."""
