"""A call's arguments for a person who must see exactly what will run. Nothing is cut short."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from callvet.console.invisible import Pieces, pieces
from callvet.console.sentences.words import label
from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.reading.numbers import spelled
from callvet.schemas.shape import Shape


class Shown(NamedTuple):
    kind: Literal["text", "number", "masked", "true", "false", "none", "empty", "object", "array"]
    pieces: Pieces = []  # noqa: RUF012
    members: list[tuple[Pieces, "Shown"]] = []  # noqa: RUF012

    @property
    def has_unseen(self) -> bool:
        labels = (piece for name, _ in self.members for piece in name)
        return any(unseen for _, unseen in (*self.pieces, *labels)) or any(
            m.has_unseen for _, m in self.members
        )


def shown(value: Any, shape: Shape | None = None) -> Shown:
    if isinstance(value, bool) or value is None:
        return Shown("none" if value is None else "true" if value else "false")
    if isinstance(value, int | float):
        return Shown("number", pieces(spelled(value)))
    if not value or value == MASKED:
        return Shown("masked" if value else "empty")
    if isinstance(value, str):
        return Shown("text", pieces(value))
    labels = {
        key: f"#{key + 1}"
        if isinstance(key, int)
        else label(key, shape.child(key))
        if shape and key in shape.names
        else key
        for key, _ in paths.members(value)
    }
    counts = Counter(labels.values())  # two keys must never look like one
    members = [
        (pieces(labels[key] if counts[labels[key]] == 1 else key), shown(member, shape and shape.child(key)))
        for key, member in paths.members(value)
    ]
    return Shown("array" if isinstance(value, list) else "object", members=members)
