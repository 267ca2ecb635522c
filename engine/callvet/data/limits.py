"""The most that callvet accepts. docs/reference/limits.md states the same figures."""

ARGUMENT_BYTES = 4 * 2**20
ARGUMENT_VALUES = 1_000_000
DEPTH = 64
NUMBER_DIGITS = 310
HUGE_INTEGERS = 1_000  # past 64 bits: the validator's `uniqueItems` compares each with every other
PROBLEMS = 500
CORRECTIONS = 10_000
SCHEMA_STEPS = 50_000
NESTED_CALLS = 8
LOOKUPS = 500
HISTORY_QUESTIONS = 10_000

EXPRESSION_CHARACTERS = 10_000
EXPRESSION_DEPTH = 64
EXPRESSION_STEPS = 2_000_000
RESULT_DIGITS = 1_000

FILE_BYTES = 16 * 2**20
FILE_VALUES = 1_000_000
FILE_DEPTH = 100
ALIASED_NODES = 1_000_000


class LimitError(Exception):
    """A call went past a limit. `what` names the limit in the catalogues."""

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"more than {limit} {what}")
        self.what = what
        self.limit = limit
