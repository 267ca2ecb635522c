"""The most that a history holds. docs/reference/history.md states the same figures."""

TEXT_CHARACTERS = 4 * 2**20  # of one result, or one message of the user's
YAML_CHARACTERS = 2**20
YAML_ALIASED_CHARACTERS = 2**20  # that the aliases of one result stand for

# Each holds for the calls, and again for the user's messages.
KEPT_CHARACTERS = 16 * 2**20
KEPT_EVENTS = 100_000
