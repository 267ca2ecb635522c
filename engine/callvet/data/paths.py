"""Paths into a call's arguments: `updates.3.value`, and patterns such as `updates.*.value`."""

from collections.abc import Collection, Iterable
from typing import Any

Path = tuple[str | int, ...]
Pattern = tuple[str, ...]

EVERY = "*"


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def parse(text: str) -> Pattern:
    return tuple(text.split("."))


def first_path(pattern: Pattern) -> Path:
    """A path that fits the pattern: each `*` becomes position 0."""
    return tuple(0 if step == EVERY else step for step in pattern)


def fits(path: Path, pattern: Pattern) -> bool:
    if EVERY not in pattern and len(pattern) < 2:
        return path == pattern
    return len(path) == len(pattern) and all(
        wanted in (EVERY, str(step)) for step, wanted in zip(path, pattern, strict=True)
    )


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """The keys or positions of a JSON container, with their values."""
    if type(value) is dict:
        return value.items()
    return enumerate(value) if type(value) is list else ()


def member(container: Any, step: str | int) -> Any:
    """The value at one key or position. None if it is absent, or if `container` is no object or array."""
    return container[step] if type(container) in (dict, list) and exists(container, (step,)) else None


def select(
    root: Any, pattern: Pattern, single_item_types: Collection[type] = ()
) -> list[tuple[Path, Any, Any]]:
    """Everything that the pattern names, as (path, value, the item under the last `*`).

    A schema may take one value or an array of them, so a value of a `single_item_types` type is its own only item.
    """
    found: list[tuple[Path, Any, Any]] = [((), root, None)]
    for step in pattern:
        parents, found = found, []
        for path, value, item in parents:
            if step == EVERY and type(value) in single_item_types:
                found.append((path, value, value))
            elif step == EVERY:
                found += [((*path, key), each, each) for key, each in members(value)]
            elif type(value) is dict:
                if step in value:
                    found.append(((*path, step), value[step], item))
            elif type(value) is list and step.isdecimal() and int(step) < len(value):
                found.append(((*path, int(step)), value[int(step)], item))
    return found


def exists(root: Any, path: Path) -> bool:
    try:
        at(root, path)
    except (LookupError, TypeError):
        return False
    return True


def at(root: Any, path: Path) -> Any:
    for step in path:
        root = root[step]
    return root
