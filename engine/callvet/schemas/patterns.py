"""Regular expressions whose work is bounded. Python's own `re` is not.

Most run on the validator's engine, in time proportional to the text. The rest are timed: those with lookaround or
backreferences, which need a backtracking engine, and those that repeat so much that a long text would be slow.
"""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from time import perf_counter, thread_time
from typing import Any, TypeVar

import jsonschema_rs

from callvet.data.limits import LimitError
from callvet.schemas.pattern_syntax import FOR_SCHEMAS, SPELLED_OUT, Piece, Reader, choice, sequence
from callvet.schemas.pattern_syntax import PatternError as PatternError

T = TypeVar("T")

SECONDS = 0.5  # of processor time, for all the timed patterns of one call
LINEAR = jsonschema_rs.RegexOptions()
_LINEAR_SPELLED_OUT = jsonschema_rs.RegexOptions(syntax="engine")
_SECONDS_A_STEP = 30e-9  # the linear engine at its slowest, for one character and one place in the pattern
_FEW_PLACES = 10  # so few that the engine remembers every combination of them, and needs no timing
_SHORT_TEXT = 64  # a text this short needs no timing, in a pattern of up to _MANY_PLACES
_MANY_PLACES = 1000
_LARGEST = 100_000  # the backtracking engine writes repeats out
_START = Piece("^", least=0)


class _Clock(threading.local):
    """The time that this thread's call has left for patterns. Outside a call, None: each search has its own."""

    left: float | None = None


clock = _Clock()


class OutOfTime(PatternError, LimitError):
    """A search gave up. It is never taken for "no match", which `not` would turn into a pass."""

    def __init__(self) -> None:
        LimitError.__init__(self, "pattern_time", round(SECONDS * 1000))


def on_one_clock(test: Callable[[T], bool]) -> Callable[[T], bool]:
    """The test, with all its searches sharing one allowance. It raises OutOfTime even if the test hid that."""

    def timed(value: T) -> bool:
        outermost = clock.left is None
        if outermost:
            clock.left = SECONDS
        try:
            passed = test(value)
            if not clock.left:
                raise OutOfTime
            return passed
        finally:
            if outermost:
                clock.left = None

    return timed


class Pattern:
    """A compiled pattern. Raises PatternError.

    `parts` holds (must match, pattern) pairs. There are several where leading lookaheads were split off.
    """

    # Whether this process has any timed pattern. Until it does, no call needs to set the clock.
    in_use = False

    def __init__(self, text: str, whole: bool = False, unicode_words: bool = False) -> None:
        self._text, self._whole, self._unicode_words = text, whole, unicode_words
        reader = Reader(text, SPELLED_OUT if unicode_words else FOR_SCHEMAS, unicode_words)
        self.has_words = reader.has_words
        self.parts = _split(self._joined(reader, r"\z" if unicode_words else "$"))
        self.places = sum(part.places for _, part in self.parts)
        if "\\b" in text:  # beside text that is not ASCII, the engine remembers nothing
            self.places += _FEW_PLACES + 1
        self._linear = None if any(part.backtracks for _, part in self.parts) else self._compile_linear()
        self.backtracks = self._linear is None
        if self.backtracks:
            self._backtracking  # noqa: B018 (a malformed pattern fails here, not in a call)
        self.is_timed = self.backtracks or self.places > _FEW_PLACES
        Pattern.in_use |= self.is_timed
        self.untimed_length = 0 if self.backtracks or self.places > _MANY_PLACES else _SHORT_TEXT
        self.search = self._linear if self._linear and not self.is_timed else self._timed_search

    @property
    def schema(self) -> dict[str, Any]:
        """Keywords that say the same to a validator with the LINEAR options, unless the pattern backtracks."""
        tests = [
            {"pattern": part.text} if wanted else {"not": {"type": "string", "pattern": part.text}}
            for wanted, part in self.parts
        ]
        return tests[0] if len(tests) == 1 else {"allOf": tests}

    def _joined(self, reader: Reader, end: str) -> list[Piece]:
        pieces = reader.alternatives[0] if len(reader.alternatives) == 1 else [choice(reader.alternatives)]
        if self._whole:
            return [_START, *pieces[pieces[:1] == [_START] :], Piece(end, least=0)]
        return pieces

    def _compile_linear(self) -> Callable[[str], bool] | None:
        options = _LINEAR_SPELLED_OUT if self._unicode_words else LINEAR
        try:
            return jsonschema_rs.Draft202012Validator(self.schema, pattern_options=options).is_valid
        except ValueError:  # too large for it, or a class of characters that it does not know
            return None

    @cached_property
    def _backtracking(self) -> Callable[..., Any]:
        import regex  # few rules need it, and it is slow to import

        whole = sequence(self._joined(Reader(self._text, SPELLED_OUT, self._unicode_words), r"\z"))
        if whole.least > _LARGEST:
            raise PatternError("it repeats too often")
        try:  # V1 nests classes, and -f keeps it from matching ß with ss
            return regex.compile(f"(?V1)(?-f:{whole.text})").search
        except (regex.error, OverflowError) as error:
            raise PatternError(getattr(error, "msg", str(error))) from None

    def _timed_search(self, text: str) -> bool:
        if self._linear and len(text) * self.places < _MANY_PLACES:
            return self._linear(text)
        shared = clock.left
        left = SECONDS if shared is None else shared
        if not left:
            raise OutOfTime
        # Most calls spend next to nothing, and the wall clock is cheaper to read. It also counts time spent
        # waiting for other threads, so one search is never charged more than half.
        timer = perf_counter if left > SECONDS * 0.99 else thread_time
        started = timer()
        try:
            if self._linear and len(text) * self.places * _SECONDS_A_STEP < left:
                return self._linear(text)
            return self._backtracking(text, concurrent=False, timeout=left) is not None
        except (TimeoutError, MemoryError, PatternError):
            left = 0
            raise OutOfTime from None
        finally:
            if shared is not None:
                clock.left = max(left - min(timer() - started, SECONDS / 2), 0)


def _split(pieces: list[Piece]) -> list[tuple[bool, Piece]]:
    """`^(?=a)(?!b)c` as `^a`, not `^b` and `^c`, which need no backtracking. Most real lookaround is like this."""
    parts, rest = [], pieces[1:]
    while pieces[:1] == [_START] and rest and (lookahead := rest[0].lookahead):
        parts.append((lookahead[0], sequence([_START, lookahead[1]])))
        del rest[0]
    return [*parts, (True, sequence([_START, *rest] if parts else pieces))]


compiled = lru_cache(maxsize=4096)(Pattern)


def searcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches anywhere in a text."""
    return compiled(pattern).search


@lru_cache(maxsize=1024)
def whole_matcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches all of a text. It raises a plain PatternError if it gives up."""
    found = Pattern(pattern, whole=True)

    def matches(text: str) -> bool:
        try:
            return found.search(text)
        except OutOfTime:
            raise PatternError("the pattern takes too long") from None

    return matches if found.is_timed else found.search
