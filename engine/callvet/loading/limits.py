"""`limits`: the bounds that engineers put on a value that staff edit."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from callvet.checking.ruleset import Limit
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.loading.list_settings import titles_of
from callvet.reading.numbers import exact, spelled
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Named, Node
from callvet.wording import Phrase, in_language


def check_limits(
    limits: Mapping[str, Named], values: Mapping[str, Named], language: str, mistakes: Mistakes
) -> dict[str, Limit]:
    """A limit on a table holds for every number in it. A name with dots, such as `caps.USD`, reaches one part."""
    found = {}
    for name, about in limits.items():
        first, *rest = [name] if name in values else name.split(".")
        trail = values[first].node.trail(tuple(rest)) if first in values else []
        if len(trail) <= len(rest):
            known = values if not trail else trail[-1].keys or ()
            missing = [first, *rest][len(trail)]
            mistakes.add(about.place, "unknown_value", name=quote(missing), hint=meant(missing, known))
        elif not about.node.damaged:
            low, high = (_bound(about.node, key) for key in ("min", "max"))
            found[name] = limit = Limit(titles_of(about.node), low, high)
            if low is not None and high is not None and low > high:
                mistakes.add(about.place, "limit_empty", min=spelled(low), max=spelled(high))
            elif low is not None or high is not None:
                title = in_language(limit.titles, language) if limit.titles else name
                _check(trail[-1], limit, title, mistakes)
    return found


def _bound(node: Node, key: str) -> Decimal | None:
    return exact(node.take(key)) if node.get(key) else None


def _check(value: Node, limit: Limit, title: str, mistakes: Mistakes) -> None:
    bounds = {"at_least": limit.min, "at_most": limit.max}
    wanted = [Phrase(key, limit=spelled(bound)) for key, bound in bounds.items() if bound is not None]
    for node in _scalars(value):
        number = exact(node.value) if type(node.value) in (int, float) else None
        if number is None:
            mistakes.add(node.place, "limit_not_number", name=title, value=quote(node.value), wanted=wanted)
        elif (limit.min is not None and number < limit.min) or (limit.max is not None and number > limit.max):
            mistakes.add(node.place, "limit_passed", name=title, value=spelled(number), wanted=wanted)


def _scalars(node: Node) -> Iterator[Node]:
    """Each scalar at or under the node, except those for which a mistake has already been noted."""
    if node.children is None:
        if not node.broken:
            yield node
        return
    for child in node.children.values() if isinstance(node.children, dict) else node.children:
        yield from _scalars(child)
