"""A value from a file, which remembers where it stands and how it was typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from callvet.data.diagnostics import Place
from callvet.data.paths import Path


@dataclass(slots=True, eq=False)
class Node:
    value: Any  # plain data
    place: Place
    text: str | None = None  # a scalar, as typed
    children: "dict[str, Node] | list[Node] | None" = None
    keys: "dict[str, Node] | None" = None  # a mapping's keys, as scalars
    bare: bool = False  # a scalar without quotes
    joined: bool = False  # a bare scalar that runs on over several lines
    comment: str = ""  # what follows a bare scalar's `#`
    broken: bool = False  # a mistake has been noted for this very value
    damaged: bool = False  # a mistake has been noted for this value, or for something inside it

    def get(self, key: str) -> "Node | None":
        """The value at a key, unless it is absent or broken."""
        child = self.children.get(key) if isinstance(self.children, dict) else None
        return None if child is None or child.broken else child

    def take(self, key: str, default: Any = None) -> Any:
        child = self.get(key)
        return default if child is None else child.value

    def pairs(self, key: str) -> Iterator[tuple[str, Place, "Node"]]:
        """The name, the name's place and the value of each pair in the mapping at a key."""
        child = self.get(key)
        if child and child.keys and isinstance(child.children, dict):
            for name, node in child.children.items():
                yield name, child.keys[name].place, node

    def each(self, key: str) -> list["Node"]:
        """The unbroken items of the list at a key. One value stands for a list of one."""
        child = self.get(key)
        items = [] if child is None else child.children if isinstance(child.children, list) else [child]
        return [item for item in items if not item.broken]

    def trail(self, path: Path) -> list["Node"]:
        """This node and each one along the path, as far as the path goes."""
        trail = [self]
        for step in path:
            try:
                trail.append(trail[-1].children[step])  # type: ignore[index]
            except (LookupError, TypeError):
                break
        return trail

    def key_place(self, key: str) -> Place:
        return self.keys[key].place if self.keys and key in self.keys else self.place


class Named(NamedTuple):
    """A value, and the place of its name."""

    place: Place
    node: Node


def node_of(value: Any, place: Place) -> Node:
    """A node for data that comes from no file. Every part of it gets this place, and its text counts as quoted."""
    if isinstance(value, list):
        return Node(value, place, children=[node_of(item, place) for item in value])
    if isinstance(value, dict):
        children = {key: node_of(member, place) for key, member in value.items()}
        return Node(value, place, children=children, keys={key: node_of(key, place) for key in value})
    return Node(value, place, "" if value is None else str(value))
