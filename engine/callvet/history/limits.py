"""The most that a history holds. docs/reference/history.md states the same figures."""

TEXT_CHARACTERS = 4 * 2**20  # of one result, or one message of the user's
YAML_CHARACTERS = 2**20
YAML_ALIASED_CHARACTERS = 2**20  # the most text that the YAML aliases of one result may expand to

# These two limits apply to the calls and to the user's messages separately.
KEPT_CHARACTERS = 16 * 2**20
KEPT_EVENTS = 100_000
