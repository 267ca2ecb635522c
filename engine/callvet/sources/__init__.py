"""From the bytes of a file to values that remember where they stand: YAML nodes, and the cells of a sheet."""
