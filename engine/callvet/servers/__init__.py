"""The HTTP service and the MCP proxy. They translate messages, and leave every decision to the engine."""
