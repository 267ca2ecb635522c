"""Regular expressions that are compiled when they are first used, since most processes never use most of them."""

import re
from typing import Any, cast


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`. Call the result's own methods: functions such as `re.search` do not take it.

    Each use costs a little more, so a pattern that every valid call or every row of a list needs is compiled at once.
    """
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Python asks once for each name, as the answer is kept. Threads that race here get equal answers."""
        if name.startswith("_"):  # as `copy` and `pickle` ask, of an object that is still empty
            raise AttributeError(name)
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found
