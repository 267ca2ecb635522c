"""What happened to calls: live counts, the decision log, and what replay and the report make of that log."""
