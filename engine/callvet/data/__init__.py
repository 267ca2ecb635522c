"""Plain data types, shared by every other layer."""
