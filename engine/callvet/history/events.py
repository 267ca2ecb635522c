"""What a history holds: what the user said, and the calls that worked. Both are parsed on first use."""

import json
import time
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from callvet.history import limits, parsing
from callvet.history.own_words import corrected_values, tools_own, users_own
from callvet.history.tokens import pieces, text_of, tokens
from callvet.reading.numbers import json_number
from callvet.reading.tool_results import result_data

_LONG_ID = 6  # an id of this many letters and digits does not turn up inside other arguments by chance
ANY_TOOL = ""
_made = count()


def _stamp() -> tuple[int, int]:
    """When an event was made. It orders the events of two copies of a conversation, and tells which are the same."""
    return time.time_ns(), next(_made)


@dataclass(eq=False)
class Said:
    text: str
    stamp: tuple[int, int] = field(default_factory=_stamp)

    @property
    def size(self) -> int:
        return len(self.text)

    def texts(self) -> list[str]:
        return [users_own(self.text)]

    def echoes(self, value: list[str]) -> bool:
        return False


@dataclass(eq=False)
class Called:
    """`reply` has one text for each part of the result. `whole` is false where the result is cut short or unknown."""

    tool: str
    sent: str
    reply: tuple[str, ...]
    whole: bool = True
    stamp: tuple[int, int] = field(default_factory=_stamp)

    @property
    def size(self) -> int:
        return len(self.tool) + len(self.sent) + sum(len(part) + 1 for part in self.reply)

    @cached_property
    def arguments(self) -> Any:
        return parsing.from_json(self.sent) if self.sent.strip() else {}

    @cached_property
    def result(self) -> Any:
        """A result in several parts is a list of them."""
        values = self.values
        return values if len(values) > 1 else values[0] if values else None

    def texts(self) -> list[str]:
        """Every key, text and number in the result.

        Prose can look like YAML, so a part is parsed as YAML only if it has escapes that need undoing.
        """
        found = []
        for part in self._parts:
            value = parsing.parsed(part) if "\\" in part or "''" in part else parsing.from_json(part)
            found += [text_of(leaf) for leaf in parsing.leaves(value)]
        return found

    def echoes(self, value: list[str]) -> bool:
        """Whether the call's own arguments hold these tokens. A tool may change the punctuation of what it repeats."""
        spaced, joined = self._sent_pieces
        own = pieces(value)
        run = "".join(own)
        return f" {' '.join(own)} " in spaced or (len(run) >= _LONG_ID and run in joined)

    @cached_property
    def sent_tokens(self) -> list[str]:
        """The tokens of the arguments, and of any corrected values that callvet's note in the reply gives."""
        corrected = [value for part in self.reply for value in corrected_values(part)]
        return tokens("\n".join(map(text_of, [*parsing.leaves(self.arguments), *corrected])))

    @cached_property
    def _sent_pieces(self) -> tuple[str, str]:
        own = pieces(self.sent_tokens)
        return f" {' '.join(own)} ", "".join(own)

    @cached_property
    def _parts(self) -> list[str]:
        return [part for part in map(tools_own, self.reply) if part]

    @cached_property
    def values(self) -> list[Any]:
        """Each part of the result, parsed."""
        return [parsing.parsed(part) if self.whole else part for part in self._parts]


class Gap(NamedTuple):
    """A call to this tool happened here and was not kept, so no earlier result can be trusted to be the latest."""

    tool: str = ANY_TOOL


Event = Said | Called


def said(text: str) -> Said:
    return Said(_cut(text, limits.TEXT_CHARACTERS))


def called(tool: str, arguments: Any, parts: list[Any], whole: bool = True) -> Called:
    """Make the event for a call. Values are copied as JSON text, since the host may change them later."""
    sent, reply = as_text({} if arguments is None else arguments), [as_text(part) for part in parts]
    if sent is None or len(sent) > limits.TEXT_CHARACTERS:
        # Without the arguments, what the tool only repeats cannot be told from what it found, so no reply is kept.
        return Called(tool, "", (), whole=False)
    kept, room = [], limits.TEXT_CHARACTERS
    for part in reply:
        whole &= part is not None and len(part) <= room
        if part and room > 0:
            kept.append(_cut(part, room))
            room -= len(part)
    return Called(tool, sent, tuple(kept), whole)


def _cut(text: str, length: int) -> str:
    """Shorten the text at a gap between words, so that the start of a token does not become a token."""
    if len(text) <= length:
        return text
    return text[: max(*(text.rfind(mark, 0, length + 1) for mark in ' \n。"'), 0)]


def as_text(value: Any) -> str | None:
    """Text as it is, and data as JSON. None for a value that is neither."""
    try:
        data = result_data(value, _number)
        return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    except Exception:  # whatever the host's object raises, the call has happened
        return None


def _number(value: Decimal) -> Any:
    number = json_number(value) if value.is_finite() and abs(value.adjusted()) < 300 else None
    return str(value) if number is None else number
