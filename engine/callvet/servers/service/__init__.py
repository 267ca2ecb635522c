"""`callvet serve`: the engine over HTTP. openapi.yaml describes the API, and docs/service.md explains it."""
