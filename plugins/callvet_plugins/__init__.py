"""Rule kinds that ship with callvet, written against its public API alone."""
