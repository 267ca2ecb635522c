"""The web console, where staff edit lists and limits, look up calls, and decide on approvals."""
