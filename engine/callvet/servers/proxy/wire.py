"""Messages as bytes: JSON that keeps every digit, and lines of a bounded length."""

import json
import re
import secrets
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from callvet.reading.jsontext import object_of

# The encoder cannot write a Decimal as a number. So it writes text between two marks, which then go with the quotes.
_MARK = secrets.token_hex(16)
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=lambda number: f"{_MARK}{number}{_MARK}")
_KEPT_ENDS = 512  # bytes, at each end of a line that is too long
_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[^"\\]*")'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:%b\s*,\s*)?%b\s*[,}]" % (_VERSION, _ID))
_ID_LAST = re.compile(rb",\s*%b\s*(?:,\s*%b\s*)?\}\s*$" % (_ID, _VERSION))


class Verbatim(dict[str, Any]):
    """A message from the server, which is relayed as the bytes that it came in. To change one, make a copy."""

    raw: bytes


class TooLong(NamedTuple):
    ends: bytes  # its start and its end, which may hold its id


Line = bytes | TooLong


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_STRICT = json.JSONDecoder(parse_float=Decimal, parse_constant=_no_constant, object_pairs_hook=object_of)
_LENIENT = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal)


def read_client(data: bytes) -> Any:
    """Raises ValueError, also for a key that is repeated with another value."""
    try:
        return _STRICT.decode(data.decode("utf-8-sig"))
    except (RecursionError, ArithmeticError) as error:
        raise ValueError from error


def read_server(data: bytes) -> list[dict[str, Any]]:
    """One message, or those of a batch. Raises ValueError."""
    try:
        value = _LENIENT.decode(data.decode(errors="replace"))
    except (RecursionError, ArithmeticError) as error:
        raise ValueError from error
    messages = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) and "jsonrpc" in each for each in messages):
        raise ValueError
    if isinstance(value, list):
        return messages
    message = Verbatim(value)
    message.raw = data.replace(b"\n", b" ").replace(b"\r", b" ")  # in JSON, these can only be white space
    return [message]


def write(message: Any) -> bytes:
    """As one line, without its end."""
    if isinstance(message, Verbatim):
        return message.raw
    return _ENCODER.encode(message).replace(f'"{_MARK}', "").replace(f'{_MARK}"', "").encode()


def id_in(line: Line) -> str | int | None:
    """The id of a message that cannot be read, if it stands first or last."""
    data = line.ends if isinstance(line, TooLong) else line
    found = _ID_FIRST.match(data[:_KEPT_ENDS]) or _ID_LAST.search(data[-_KEPT_ENDS:])
    if found is None:
        return None
    return found[1][1:-1].decode(errors="replace") if found[1].startswith(b'"') else int(found[1])


class Buffer:
    """Gathers bytes up to a limit. Past it, only the two ends are kept."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self.size = 0

    def add(self, data: bytes) -> None:
        self._parts.append(data)
        self.size += len(data)
        if self.size > self._limit:
            whole = b"".join(self._parts)
            self._parts = [whole[:_KEPT_ENDS], whole[_KEPT_ENDS:][-_KEPT_ENDS:]]

    def take(self) -> Line:
        data, size = b"".join(self._parts), self.size
        self._parts, self.size = [], 0
        return data if size <= self._limit else TooLong(data)


class Lines:
    """Cuts a stream into lines."""

    def __init__(self, limit: int) -> None:
        self._buffer = Buffer(limit)

    def feed(self, chunk: bytes) -> Iterator[Line]:
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self._buffer.add(part)
            yield self._buffer.take()
        if rest:
            self._buffer.add(rest)
