"""The conversation that a call belongs to, indexed as it grows so that a check never scans it."""
