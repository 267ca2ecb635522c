# yaml-language-server: $schema=callvet.schema.json
# Write numbers with digits alone: 5000, not 5,000.
values:
  nightly_cap: 300
