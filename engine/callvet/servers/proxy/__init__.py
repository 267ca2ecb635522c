"""The MCP proxy. It relays messages, and touches only lists of tools, calls to tools, and their replies.

A client comes in by `stdio` or `http`, and gets a `session`. That reaches its server by `child` or `remote`.
"""
