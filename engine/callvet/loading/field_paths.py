"""Reading a path in a rule file, such as `updates.*.value`, against a tool's schema."""

import re

from callvet.data import paths
from callvet.data.paths import EVERY, Pattern
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.reading.text import misspelt
from callvet.schemas.shape import Shape
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Node

_STEP = re.compile(r'(?:^|\.)("[^"]+"(?=\.|$)|[^.]*)')


def follow(tool: str, shape: Shape, node: Node, mistakes: Mistakes) -> tuple[Pattern, list[Shape]]:
    """The path in `node`, and the shape after each step. It must be a path that the tool's arguments can have."""
    pattern = _steps(shape, node, mistakes)
    shapes = [shape, *shape.follow(pattern)]
    for depth, (step, parent) in enumerate(zip(pattern, shapes, strict=False)):
        declared = step == EVERY or parent.covers(step)
        # An object that takes any key would take a misspelt one too.
        dotted_key = paths.dotted(pattern[depth:])
        slip = not declared and any(
            misspelt(dotted_key if "." in name else step, name) for name in parent.names
        )
        indexed = "[" in step and not declared
        if depth + 1 == len(shapes) or slip or not step or indexed:
            owner = paths.dotted(pattern[:depth])
            if indexed or ("array" in parent.types and "object" not in parent.types):
                raise mistakes.add(node.place, "path_in_array", path=clip(node.value))
            key = "unknown_member" if depth else "unknown_argument"
            hint = meant(step, parent.names)
            raise mistakes.add(node.place, key, owner=owner or tool, name=quote(step), hint=hint)
    return pattern, shapes[1:]


def _steps(shape: Shape, node: Node, mistakes: Mistakes) -> Pattern:
    """A dot parts two steps, except inside double quotes or inside a key that the schema declares."""
    rest: list[str] = _STEP.findall(node.value) if node.value[0] != "." else [""]
    pattern: Pattern = ()
    while rest:
        parent = [shape, *shape.follow(pattern)][-1]
        names = (".".join(rest[:size]) for size in range(min(len(rest), 64), 1, -1))
        if key := next((name for name in names if name in parent.names), None):
            if rest[0] in parent.names and rest[1] in parent.child(rest[0]).names:
                nested = ".".join([rest[0], *(f'"{step}"' for step in key.split(".")[1:])])
                raise mistakes.add(node.place, "path_ambiguous", key=clip(key), nested=clip(nested))
            pattern, rest = (*pattern, key), rest[key.count(".") + 1 :]
        else:
            step = rest.pop(0)
            pattern += (step[1:-1] if re.fullmatch('".+"', step) and step not in parent.names else step,)
    return pattern
