"""Reading server-sent events."""

from collections.abc import Iterator

from callvet.servers.proxy import limits, wire

_DATA = b"data:"


class EventReader:
    """It serves a stream and any that resume it, and so keeps the last event's id and the server's `retry`."""

    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self.restart()

    def restart(self) -> None:
        """Forget an event that was cut off."""
        self._lines = wire.Lines(limits.SERVER_MESSAGE_BYTES)
        self._data = wire.Buffer(limits.SERVER_MESSAGE_BYTES)
        self._id, self._is_message, self._too_long = self.last_id, True, False
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[wire.Line]:
        """The data of each message that this chunk completes. A line may end in CR, LF or both."""
        chunk, self._after_return = chunk.removeprefix(b"\n" * self._after_return), chunk.endswith(b"\r")
        for line in self._lines.feed(chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if isinstance(line, wire.TooLong):
                self._data.add(line.ends.removeprefix(_DATA))
                self._too_long = True
            elif line:
                self._field(line)
            else:
                data, is_message, too_long = self._data.take(), self._is_message, self._too_long
                self.last_id, self._is_message, self._too_long = self._id, True, False
                if is_message and (isinstance(data, wire.TooLong) or data.strip()):
                    yield wire.TooLong(data) if too_long and isinstance(data, bytes) else data

    def _field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.add(b"\n" + value if self._data.size else value)
        elif name == b"id" and value.isascii():
            self._id = value.decode().strip() or None
        elif name == b"event":
            self._is_message = value in (b"", b"message")
        elif name == b"retry" and value.isdigit() and len(value) < 8:
            self.retry_seconds = int(value) / 1000
