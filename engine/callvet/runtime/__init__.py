"""The engine, and the watcher that keeps its rules current."""
