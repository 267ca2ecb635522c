"""JSON Schema: tool definitions, validation, and what a schema says about a value."""
