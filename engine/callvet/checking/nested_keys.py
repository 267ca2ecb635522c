"""When an unknown key in a nested object rejects the call, where it would otherwise only warn."""

from collections.abc import Iterator
from typing import Any

from callvet.checking.ruleset import Rule
from callvet.checking.run import Run
from callvet.data import paths
from callvet.data.paths import EVERY, Path
from callvet.kinds.structural import ToolCall
from callvet.schemas.document import Document
from callvet.schemas.shape import Shape, shape_of


def must_be_known(run: Run, path: Path, shape: Shape, value: dict[str, Any]) -> bool:
    """Whether the tool is risky, the object would run as if empty, or an unknown key may stand for a ruled one.

    A handler may take a field under a name that the schema does not show, as a pydantic model with an alias does.
    """
    says_something = (shape.covers(key) and not shape.is_padding(key, value[key]) for key in value)
    if run.tool_rules.risk.high or (run.shape_at(path).names and not any(says_something)):
        return True
    return any(
        key != EVERY and value.get(key) is None
        for rule in run.tool_rules.rules
        for key in _ruled_keys(rule, path)
    )


def _ruled_keys(rule: Rule, path: Path) -> Iterator[str]:
    """The keys of the object at this path that the rule checks or reads."""
    patterns, depth = [rule.field, *map(paths.parse, rule.arguments), *rule.tested], len(path)
    if isinstance(rule.body, ToolCall):
        patterns += [(*rule.field, key) for key in (rule.body.name, rule.body.arguments)]
    yield from (
        pattern[depth] for pattern in patterns if len(pattern) > depth and paths.fits(path, pattern[:depth])
    )
    if isinstance(rule.body, Document) and paths.fits(path[: len(rule.field)], rule.field):
        shape = shape_of(rule.body)
        for step in path[len(rule.field) :]:
            shape = shape.child(step)
        yield from shape.names
