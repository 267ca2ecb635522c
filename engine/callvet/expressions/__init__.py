"""The expression language: checked against the schemas at load, and compiled into Python functions."""
