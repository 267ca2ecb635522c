"""Regular expressions on the validator's engine, whose work is bounded. Python's own `re` is not."""

from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs


class PatternError(ValueError):
    """The pattern is malformed, or the engine gave up before it knew the answer."""


@lru_cache(maxsize=1024)
def searcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches anywhere in a text."""
    try:
        validator = jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        raise PatternError("malformed pattern") from None

    def search(text: str) -> bool:
        error = None if validator.is_valid(text) else next(validator.iter_errors(text))
        if error and not isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
            raise PatternError("the pattern needs too much backtracking")
        return error is None

    return search


def whole_matcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches all of a text."""
    searcher(pattern)  # on its own first: `a)|(b` would be well formed once wrapped
    return searcher(f"^(?:{pattern})$")
