"""A framework's messages as a History that grows with them, so that each result is parsed and indexed once."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from callvet.history.history import History
from callvet.history.messages import MessageReader

_KEPT_CONVERSATIONS = 64


class Transcript:
    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._reader, self._history = MessageReader(), History()

    def history_of(self, messages: list[Any]) -> History | list[Any]:
        """Messages that cannot be read are returned as they are, so that the check reports why."""
        known = len(self._messages)
        if messages[:known] != self._messages:  # they were trimmed or edited
            known, self._reader, self._history = 0, MessageReader(), History()
        try:
            self._history.add(self._reader.read(messages[known:]))
        except ValueError:
            self._messages = [object()]  # it matches no list, so the next one is read from its start
            return messages
        self._messages = list(messages)
        return self._history


class Transcripts:
    """The transcripts of the most recent conversations. An older one is read again from its messages."""

    def __init__(self) -> None:
        self._idle: OrderedDict[Hashable, Transcript] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def history_of(self, conversation: Hashable, messages: list[Any]) -> Iterator[History | list[Any]]:
        """A history is lent to one check at a time, since two branches of a conversation may run at once."""
        with self._lock:
            transcript = self._idle.pop(conversation, None) or Transcript()
        yield transcript.history_of(messages)
        with self._lock:
            self._idle[conversation] = transcript
            if len(self._idle) > _KEPT_CONVERSATIONS:
                self._idle.popitem(last=False)
