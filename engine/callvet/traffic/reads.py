"""Noting which parts of the host's data the rules read: its context, and the answers of its lookups."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, cast
from uuid import UUID

from callvet.expressions.objects import PLAIN, as_data, row_names
from callvet.expressions.values import MISSING

LONGEST_WRAPPED_WHOLE = 100  # items; the items of a longer list are wrapped only as they are read
_SCALARS = PLAIN - {list, dict}
_CONTAINERS = (dict, list, tuple, Mapping)


class Reads:
    """Wraps one check's context and lookup answers, so that each read of them is noted.

    It is `paused` while defaults are filled in. Then only absent keys are noted, since they decide the defaults.
    """

    def __init__(self) -> None:
        self.paused = False
        self.far_items: list[Any] = []  # the items that were read from long lists, as the host has them
        self._wrapped: dict[int, tuple[Any, Any]] = {}  # by id; the source is held so that its id stays taken

    def wrap(self, value: Any) -> Any:
        if type(value) in _SCALARS:
            return value
        data = as_data(value)
        if not isinstance(data, _CONTAINERS):
            return value if isinstance(value, UUID | Enum) else data
        if id(value) not in self._wrapped:
            if isinstance(data, dict):
                self._wrapped[id(value)] = value, _Dict(data, self)
            elif isinstance(data, Mapping):
                self._wrapped[id(value)] = value, Noted(data, self)
            elif len(data) > LONGEST_WRAPPED_WHOLE or (type(data) is not list and row_names(data)):
                self._wrapped[id(value)] = value, NotedList(data, self)
            elif isinstance(data, tuple):
                self._wrapped[id(value)] = value, tuple(map(self.wrap, data))
            else:
                items: list[Any] = []
                self._wrapped[id(value)] = value, items  # first, since a list may hold itself
                items += map(self.wrap, data)
        return self._wrapped[id(value)][1]


class Notes:
    """What has been learnt about one mapping."""

    def __init__(self) -> None:
        self.present: dict[Any, bool] = {}
        self.read: dict[Any, Any] = {}
        # Values fetched while paused. They are logged only if a rule goes on to read inside them.
        self.passed: dict[Any, Any] = {}
        self.listed = False  # whether `present` has every key


class Noted(Mapping[Any, Any]):
    """Wraps a host's mapping and notes each key that is read. It reads no key that the rules do not."""

    def __init__(self, source: Mapping[Any, Any], reads: Reads) -> None:
        self._source = source
        self._reads = reads
        self.callvet_notes = Notes()  # an odd name, so that it hides none of the source's attributes

    def __getitem__(self, key: Any) -> Any:
        try:
            return self._found(key, self._source[key])
        except KeyError:
            self.callvet_notes.present[key] = False
            raise

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._source.get(key, MISSING)
        if value is MISSING:
            self.callvet_notes.present[key] = False
        return default if value is MISSING else self._found(key, value)

    def __contains__(self, key: object) -> bool:
        found = key in self._source
        if not (found and self._reads.paused):
            self.callvet_notes.present[key] = found
        return found

    def __iter__(self) -> Iterator[Any]:
        self._list()
        return iter(self._source)

    def __len__(self) -> int:
        self._list()
        return len(self._source)

    def __repr__(self) -> str:
        return repr(self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)

    def _found(self, key: Any, value: Any) -> Any:
        notes, value = self.callvet_notes, self._reads.wrap(value)
        if self._reads.paused:
            notes.passed[key] = value
        else:
            notes.present[key], notes.read[key] = True, value
        return value

    def _list(self) -> None:
        if not (self.callvet_notes.listed or self._reads.paused):
            self.callvet_notes.listed = True
            self.callvet_notes.present |= dict.fromkeys(self._source, True)


class DictLike(Mapping[Any, Any], dict[Any, Any]):  # type: ignore[misc, metaclass]
    """A Mapping that passes for a dict, so that a plugin's `isinstance`, `json.dumps` or copy still works."""

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (list(cast(Any, self).items()),)


class _Dict(Noted, DictLike):
    def __init__(self, source: dict[Any, Any], reads: Reads) -> None:
        Noted.__init__(self, source, reads)
        dict.update(self, source if type(source) is dict else dict.items(source))


class ListLike(Sequence[Any], list[Any]):  # type: ignore[misc, metaclass]
    """A Sequence that passes for a list, and fetches each item only when it is read."""

    def _item(self, index: int) -> Any:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(cast(Any, self)))[index]
        return self._item(chosen) if isinstance(chosen, int) else list(map(self._item, chosen))

    def __eq__(self, other: object) -> bool:
        return list(cast(Any, self)) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(cast(Any, self)),)


class NotedList(ListLike):
    """A host's long list or named tuple, with the items that were read from it."""

    def __init__(self, source: Sequence[Any], reads: Reads) -> None:
        self._source, self._reads = source, reads
        self.read: dict[int, Any] = {}
        self._fields = row_names(source)

    @property
    def listed(self) -> bool:
        """Whether every item was read."""
        return len(self.read) == len(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[self._fields.index(name)] if name in self._fields else getattr(self._source, name)

    def _item(self, index: int) -> Any:
        if index not in self.read:
            self._reads.far_items.append(self._source[index])
            self.read[index] = self._reads.wrap(self._source[index])
        return self.read[index]
