"""A conversation: what the user said, and what the tools answered."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self, TypeVar

from callvet.data.paths import Pattern
from callvet.history import limits
from callvet.history.events import ANY_TOOL, Called, Event, Gap, Said, called, said
from callvet.history.indexes import CallIndex, Index, ObjectIndex, PathIndex, TextIndex, key_of
from callvet.history.messages import MessageReader
from callvet.history.tokens import text_of, tokens

VERSION = 1
_MOST_INDEXES = 256  # a reload can leave indexes that no rule uses, so at this many all are dropped
_MOST_FORGOTTEN_TOOLS = 1000  # past this many names, every tool counts as having a forgotten call
_ERROR_WITHIN = 1000  # the error pattern is looked for in this many characters at the start of a reply

IndexT = TypeVar("IndexT", bound=Index)


class ForgottenError(Exception):
    """The answer may lie in a result that the history no longer holds, or never held whole."""


class Conventions(NamedTuple):
    """What a rule set knows of how calls are written down."""

    is_error: Callable[[str], object] | None = None  # for a reply that is not marked as an error
    real_name: Callable[[str], str] = str  # a call may name its tool as a provider does, or misspell it


class Tools(NamedTuple):
    """Which calls a question is about: those to these names or patterns, less replies that look like errors."""

    patterns: tuple[str, ...]
    conventions: Conventions = Conventions()

    def include(self, tool: str) -> bool:
        name = self.conventions.real_name(tool)
        return tool == ANY_TOOL or any(name == each or fnmatchcase(name, each) for each in self.patterns)

    def worked(self, call: Called) -> bool:
        is_error = self.conventions.is_error
        return not (is_error and call.reply and is_error(call.reply[0][:_ERROR_WITHIN].lstrip()))


class _Queue:
    """Events by number, oldest first, and the indexes over them."""

    def __init__(self) -> None:
        self.events: dict[int, Any] = {}
        self.first = self.next = self.size = 0
        self.indexes: dict[Any, tuple[Tools | None, Any]] = {}

    def is_too_long(self) -> bool:
        return self.size > limits.KEPT_CHARACTERS or len(self.events) > limits.KEPT_EVENTS


class History:
    """What rules may know of one conversation. The model's own words are no part of it. Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._said, self._calls = _Queue(), _Queue()
        self._forgotten: set[str] = set()  # the tools that have a call which is no longer held

    def user(self, text: str) -> None:
        """Add what the user said."""
        if not isinstance(text, str):
            raise TypeError(f"the user's words must be text, not {type(text).__name__}")
        self.add([said(text)])

    def call(self, tool: str, arguments: Any, result: Any, error: bool = False) -> None:
        """Add a call that ran. Text that is JSON or YAML is parsed when a rule first needs it."""
        if not isinstance(tool, str):
            raise TypeError(f"a tool's name must be text, not {type(tool).__name__}")
        if not error:  # no rule may read a call that failed
            self.add([called(tool, arguments, [result])])

    def extend(self, messages: Iterable[Any]) -> None:
        """Add any provider's messages. Give a call and its reply together. Raises ValueError, and adds nothing."""
        if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
            raise TypeError(f"a history is a History or a list of messages, not {type(messages).__name__}")
        self.add(list(MessageReader().read(messages)))

    @classmethod
    def from_messages(cls, messages: Iterable[Any]) -> Self:
        """From the messages of OpenAI Chat or Responses, Anthropic, Gemini, Bedrock or MCP: objects or dicts."""
        history = cls()
        history.extend(messages)
        return history

    def to_json(self) -> str:
        """Everything, real values included, for the host's own storage."""
        with self._lock:
            calls = [*map(stored_call, self._calls.events.values())]
            user = [[each.stamp, each.text] for each in self._said.events.values()]
            data = {"version": VERSION, "user": user, "calls": calls, "forgotten": sorted(self._forgotten)}
        return json.dumps(data)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Raises ValueError."""
        try:
            data = json.loads(text)
        except (ValueError, TypeError, RecursionError):
            data = None
        history = cls()
        match data:
            case {"version": int(version)} if version > VERSION:
                raise ValueError(f"this history is of version {version}: it needs a newer callvet")
            case {"version": 1, "user": [*user], "calls": [*calls], "forgotten": [*forgotten]}:
                events = [*map(_restored_words, user), *map(restored_call, calls)]
                if all(events) and all(isinstance(each, str) for each in forgotten):
                    history._forgotten.update(forgotten)
                    history.add(filter(None, events))
                    return history
        raise ValueError("this is not what History.to_json() wrote")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<History of {len(self._said.events)} user messages and {len(self._calls.events)} calls>"

    # The rest is for callvet's own use.

    def add(self, events: Iterable[Event | Gap]) -> None:
        with self._lock:
            for event in events:
                if isinstance(event, Gap):
                    while self._calls.events:
                        self._forget_oldest(self._calls)
                    self._note_forgotten(event.tool)
                    self._calls.indexes.clear()
                    continue
                queue = self._said if isinstance(event, Said) else self._calls
                queue.events[queue.next] = event
                queue.next += 1
                queue.size += event.size
                while queue.is_too_long():
                    self._forget_oldest(queue)

    def merge(self, other: "History") -> None:
        """Take in what another copy of this conversation holds, and this one lacks."""
        with self._lock:
            own = [*self._said.events.values(), *self._calls.events.values()]
            known = {event.stamp for event in own}
            theirs = (*other._said.events.values(), *other._calls.events.values())
            new = [event for event in theirs if event.stamp not in known]
            if new or not self._forgotten >= other._forgotten:
                self._forgotten |= other._forgotten
                self._said, self._calls = _Queue(), _Queue()
                self.add(sorted([*own, *new], key=lambda event: event.stamp))

    def user_said(self, value: str | float) -> bool:
        return self._in_text(value, None, ())

    def results_mention(self, value: str | float, tools: Tools, path: Pattern = ()) -> bool:
        """Whether the value stands as whole tokens in the text of a result, or in the text at a path of one."""
        return self._in_text(value, tools, path)

    def results_hold(self, value: str | float, tools: Tools, path: Pattern) -> bool:
        """Whether the value equals one at a path of a result."""
        with self._lock:
            return text_of(value) in self._index(tools, PathIndex, path).newest

    def latest(self, tools: Tools, key: str, value: Any) -> dict[str, Any] | None:
        """The newest object in a result that has this key and value. Raises ForgottenError."""
        with self._lock:
            index = self._index(tools, ObjectIndex, key)
            number, found = index.newest.get(key_of(value), (-1, None))
            if number < index.missing or (found is None and index.forgot):
                raise ForgottenError
            return found  # type: ignore[no-any-return]

    def calls(self, tools: Tools) -> list[dict[str, Any]]:
        """The calls that worked, oldest first. Raises ForgottenError."""
        with self._lock:
            index = self._index(tools, CallIndex, tools.conventions.real_name)
            if index.forgot:
                raise ForgottenError
            return list(index.calls.values())

    def _in_text(self, value: str | float, tools: Tools | None, path: Pattern) -> bool:
        wanted = tokens(text_of(value))
        if not any(token[-1].isalnum() or len(token) > 1 for token in wanted):
            return False
        with self._lock:
            return self._index(tools, TextIndex, path).holds(wanted)

    def _index(self, tools: Tools | None, kind: Callable[..., IndexT], *options: Any) -> IndexT:
        """An up-to-date index of these tools' calls. If `tools` is None, it indexes the user's words."""
        queue, key = self._said if tools is None else self._calls, (tools, kind, options)
        if key not in queue.indexes:
            if len(queue.indexes) >= _MOST_INDEXES:
                queue.indexes.clear()
            new = kind(*options)
            new.forgot = tools is not None and any(map(tools.include, self._forgotten))
            queue.indexes[key] = tools, new
        index: IndexT = queue.indexes[key][1]
        for number in range(max(index.next, queue.first), queue.next):
            event = queue.events[number]
            if tools is None or (tools.include(event.tool) and tools.worked(event)):
                index.add(number, event)
                if tools is not None and not event.whole:
                    index.missing = number
            index.next = number + 1
        return index

    def _note_forgotten(self, tool: str) -> None:
        self._forgotten.add(tool if len(self._forgotten) < _MOST_FORGOTTEN_TOOLS else ANY_TOOL)

    def _forget_oldest(self, queue: _Queue) -> None:
        number, event = queue.first, queue.events.pop(queue.first)
        queue.first += 1
        queue.size -= event.size
        if isinstance(event, Called):
            self._note_forgotten(event.tool)
        for tools, index in queue.indexes.values():
            if tools is None or tools.include(event.tool):
                index.forgot = True
                if number < index.next:
                    index.drop(number, event)


def stored_call(call: Called) -> list[Any]:
    return [call.stamp, call.tool, call.sent, call.reply, call.whole]


def restored_call(data: Any) -> Called | None:
    match data:
        case [[int(time), int(number)], str(tool), str(sent), [*reply], bool(whole)]:
            if all(isinstance(part, str) for part in reply):
                return replace(called(tool, sent, reply, whole), stamp=(time, number))
    return None


def _restored_words(data: Any) -> Said | None:
    match data:
        case [[int(time), int(number)], str(text)]:
            return replace(said(text), stamp=(time, number))
    return None
