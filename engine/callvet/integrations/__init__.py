"""callvet inside other libraries. Each module needs the extra of the same name."""
