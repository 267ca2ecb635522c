"""Reading what models and people write: JSON text, numbers, dates, names and list entries."""
