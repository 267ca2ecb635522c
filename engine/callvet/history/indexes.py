"""One index for each question that the rules ask. It takes in each event once, when the question is next asked."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from callvet.data.paths import EVERY, Pattern
from callvet.history.events import Called, Event
from callvet.history.parsing import is_unread_record
from callvet.history.tokens import text_of, tokens

_BUCKETS = 2**18  # tokens are hashed into this many buckets, which bounds a text index's memory
_MOST_REMEMBERED = 4096
_BETWEEN_TEXTS = "\n"  # no value has this token, so none can be found across two texts


class Index:
    """Events are numbered from 0, and keep their numbers when older ones are forgotten."""

    def __init__(self) -> None:
        self.next = 0  # the number of the first event that is not indexed yet
        self.missing = -1  # the number of the newest matching call whose result could not be read whole
        self.forgot = False  # whether a matching event has been dropped from the history

    def add(self, number: int, event: Any) -> None:
        raise NotImplementedError

    def drop(self, number: int, event: Any) -> None:
        """Forget the oldest event, which this index may never have held."""
        raise NotImplementedError


class TextIndex(Index):
    """Finds a run of whole tokens, by searching only the events that hold the run's rarest pair of tokens."""

    def __init__(self, path: Pattern = ()) -> None:
        super().__init__()
        self._path = path
        self._texts: dict[int, tuple[str, Event]] = {}
        self._buckets: dict[int, array[int]] = {}  # the events that hold a token or a pair, by its hash
        self._oldest = 0
        self._absent_before: dict[
            str, int
        ] = {}  # by value, the first event that has not been searched for it
        self._found_in: dict[str, int] = {}  # by value, an event that holds it

    def add(self, number: int, event: Event) -> None:
        if isinstance(event, Called) and self._path:
            texts = list(map(text_of, at_path(event.result, self._path)))
        else:
            texts = event.texts()
        found = [token for text in dict.fromkeys(texts) for token in (*tokens(text), _BETWEEN_TEXTS)]
        single = set(found).difference(event.sent_tokens if isinstance(event, Called) else ())
        self._texts[number] = f" {' '.join(found)} ", event
        for key in {hash(each) % _BUCKETS for each in single} | {hash(p) % _BUCKETS for p in pairwise(found)}:
            if (bucket := self._buckets.get(key)) is None:
                bucket = self._buckets[key] = array("L")
            elif bucket[0] < self._oldest:
                del bucket[: bisect_left(bucket, self._oldest)]
            bucket.append(number)

    def drop(self, number: int, event: Event) -> None:
        self._texts.pop(number, None)
        self._oldest = number + 1

    def holds(self, value: list[str]) -> bool:
        wanted = f" {' '.join(value)} "
        if self._found_in.get(wanted) in self._texts:
            return True
        if len(self._found_in) + len(self._absent_before) >= _MOST_REMEMBERED:
            self._found_in, self._absent_before = {}, {}
        keys = pairwise(value) if len(value) > 1 else value
        rarest = min((self._buckets.get(hash(key) % _BUCKETS, ()) for key in keys), key=len)
        start = max(self._absent_before.get(wanted, 0), self._oldest)
        for number in reversed(rarest):
            if number < start:
                break
            text, event = self._texts[number]
            if wanted in text and not event.echoes(value):
                self._found_in[wanted] = number
                return True
        if rarest:
            self._absent_before[wanted] = self.next
        return False


class _KeyedIndex(Index):
    """Holds, for each key, what the newest call with that key gave."""

    def __init__(self) -> None:
        super().__init__()
        self.newest: dict[Any, tuple[int, Any]] = {}

    def _entries(self, call: Called) -> dict[Any, Any]:
        raise NotImplementedError

    def add(self, number: int, call: Called) -> None:
        self.newest.update((key, (number, value)) for key, value in self._entries(call).items())

    def drop(self, number: int, call: Called) -> None:
        for key in self._entries(call):
            if self.newest.get(key, (None,))[0] == number:
                del self.newest[key]


class PathIndex(_KeyedIndex):
    """The values at one path of the results, less those that a call was itself given."""

    def __init__(self, path: Pattern) -> None:
        super().__init__()
        self._path = path

    def _entries(self, call: Called) -> dict[Any, Any]:
        found = dict.fromkeys(map(text_of, at_path(call.result, self._path)))
        return {text: None for text in found if not (call.sent_tokens and call.echoes(tokens(text)))}


class ObjectIndex(_KeyedIndex):
    """The objects in the results, at any depth, by their value for one key."""

    def __init__(self, key: str) -> None:
        super().__init__()
        self._key = key

    def add(self, number: int, call: Called) -> None:
        super().add(number, call)
        if any(is_unread_record(value) and self._key in value for value in call.values):
            self.missing = number

    def _entries(self, call: Called) -> dict[Any, Any]:
        """Within one result the outermost object wins, since an inner one most often just refers to it."""
        found: dict[Any, Any] = {}
        level = [call.result]
        while level:
            objects = [value for value in level if type(value) is dict]
            for each in reversed(objects):
                if (key := key_of(each.get(self._key))) is not None:
                    found.setdefault(key, each)
            level = [
                member
                for value in level
                if isinstance(value, dict | list)
                for member in (value.values() if isinstance(value, dict) else value)
            ]
        return found


class CallIndex(Index):
    def __init__(self, real_name: Callable[[str], str]) -> None:
        super().__init__()
        self._real_name = real_name
        self.calls: dict[int, dict[str, Any]] = {}

    def add(self, number: int, call: Called) -> None:
        self.calls[number] = {
            "tool": self._real_name(call.tool),
            "arguments": call.arguments,
            "result": call.result,
        }

    def drop(self, number: int, call: Called) -> None:
        self.calls.pop(number, None)


def key_of(value: Any) -> str | bool | None:
    """Equal for 7, 7.0 and "7", since a result in YAML does not say which of them an id is."""
    if isinstance(value, bool):
        return value
    return text_of(value) if isinstance(value, str | int | float) else None


def at_path(value: Any, path: Pattern) -> Iterator[str | float]:
    """A path steps through lists, and `*` is every value of a mapping. One that ends at a mapping gives its keys."""
    if isinstance(value, list):
        rest = path[1:] if path[:1] == (EVERY,) else path
        for item in value:
            yield from at_path(item, rest)
    elif isinstance(value, dict):
        if not path:
            yield from value
        elif path[0] == EVERY:
            for member in value.values():
                yield from at_path(member, path[1:])
        elif path[0] in value:
            yield from at_path(value[path[0]], path[1:])
    elif not path and isinstance(value, str | int | float) and not isinstance(value, bool):
        yield value
