"""Forms made from schemas, and the way back from what was typed to JSON."""
