"""The path of one call through its chain, from a name and some text to a verdict."""
