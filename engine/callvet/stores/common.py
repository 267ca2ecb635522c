"""What both stores share: how numbers and text are stored, and the warning that a store has lost its data."""

import logging
from datetime import UTC, datetime
from decimal import Decimal

from callvet.reading.numbers import EXACT, spelled

log = logging.getLogger("callvet")


def number_text(number: Decimal) -> str:
    return spelled(EXACT.normalize(number)) if number else "0"


def encode(text: str) -> bytes:
    """UTF-8 that lets half of a surrogate pair through, since a model's JSON can hold one."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def note_start(known: datetime | None, timestamp: float, where: object) -> datetime:
    """The start time that a store has just reported. Warns if it differs from the `known` one."""
    since = datetime.fromtimestamp(timestamp, UTC)
    if known not in (None, since):
        log.warning(
            "the state store in %s was replaced or lost its data: counting started again at %s",
            where,
            since.isoformat(timespec="seconds"),
        )
    return since
