"""The path of one call through its tool's rules, from a name and some text to a verdict."""
