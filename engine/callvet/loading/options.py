"""A rule kind's options: their schema comes from its factory's signature, and so does their conversion."""

import inspect
import re
import types
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from callvet.data.quoting import clip
from callvet.kinds.protocol import AnyKind
from callvet.loading.structure import Structure
from callvet.reading.dates import read_iso
from callvet.reading.entries import Entries
from callvet.reading.numbers import exact
from callvet.sources.mistakes import Abandon, Mistakes
from callvet.sources.nodes import Node

VALUE = re.compile(r"values(?:\.[^.\s\[\]()]+)+")
_SCALARS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    date: "string",
}
_LISTS = (list, tuple, set, frozenset, Sequence)


class Options:
    """Raises TypeError, naming the kind, for a signature that YAML cannot fill."""

    def __init__(self, kind: AnyKind) -> None:
        self.kind = kind
        parameters = list(inspect.signature(kind.factory).parameters.values())
        self.takes_field = bool(parameters) and parameters[0].kind <= parameters[0].POSITIONAL_OR_KEYWORD
        try:
            hints = get_type_hints(kind.factory)
            if self.takes_field and getattr(hints.get(parameters[0].name), "__name__", "Field") != "Field":
                raise TypeError("options come after a `*`, as in `def factory(*, step: int)`")
            options = parameters[self.takes_field :]
            if any(parameter.kind != parameter.KEYWORD_ONLY for parameter in options):
                raise TypeError("options come after a `*`, as in `def factory(*, step: int)`")
            # A trailing underscore lets an option be named like a Python keyword.
            self._options = {
                p.name.rstrip("_"): (p.name, _without_none(hints.get(p.name, Any))) for p in options
            }
            properties = {name: _schema(hint) for name, (_, hint) in self._options.items()}
        except (TypeError, NameError) as error:
            raise TypeError(f"rule {kind.name!r}: {error}") from None
        required = [p.name.rstrip("_") for p in options if p.default is p.empty]
        self._structure = Structure(
            {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        )

    def published(self) -> dict[str, Any]:
        """The schema for editors: it also allows `values.x`, and the first option on its own."""
        reference = {"type": "string", "pattern": r"^values\."}
        schema = self._structure.schema
        properties: dict[str, Any] = {
            name: {"anyOf": [option, reference]} for name, option in schema["properties"].items()
        }
        alone = list(properties.values())[:1] or [{"const": True}]
        about = (inspect.getdoc(self.kind.factory) or "").split("\n")[0]
        return {"description": about, "anyOf": [schema | {"properties": properties}, *alone]}

    def read(
        self,
        node: Node,
        resolve: Callable[[Node], Node],
        entries: Callable[[Node], Entries],
        mistakes: Mistakes,
    ) -> tuple[dict[str, Any], dict[str, Node]]:
        """The factory's keyword arguments, and the node behind each option."""
        if node.value is False and bool not in [hint for _, hint in self._options.values()][:1]:
            raise mistakes.add(node.place, "kind_false", name=self.kind.name)
        given = {name: resolve(child) for name, child in self._spelled_out(node, mistakes).items()}
        given = {
            name: _as_typed(child, self._options.get(name, ("", Any))[1]) for name, child in given.items()
        }
        whole = Node({name: child.value for name, child in given.items()}, node.place, None, given, node.keys)
        if self._structure.check(whole, self.kind.name, mistakes):
            raise Abandon
        arguments = {}
        for name, child in given.items():
            parameter, hint = self._options[name]
            arguments[parameter] = _convert(child, hint, entries, mistakes)
        return arguments, given

    def _spelled_out(self, node: Node, mistakes: Mistakes) -> dict[str, Node]:
        """`multiple_of: 5` gives the first option, and `phone: true` gives none."""
        if isinstance(node.children, dict):
            return node.children
        first, (_, hint) = next(iter(self._options.items()), ("value", ("", Any)))
        if node.value is True and hint is not bool:
            return {}
        alike = [name for name, (_, other) in self._options.items() if other is hint and hint in _SCALARS]
        if len(alike) > 1 and first not in self._structure.schema["required"]:
            forms = [f"{{{name}: {clip(node.text or '…')}}}" for name in alike]
            raise mistakes.add(node.place, "option_unnamed", name=self.kind.name, forms=forms)
        return {first: node}


def _without_none(hint: Any) -> Any:
    if get_origin(hint) not in (Union, types.UnionType):
        return hint
    others = tuple(option for option in get_args(hint) if option is not type(None))
    return others[0] if len(others) == 1 else Union[others]  # noqa: UP007


def _item(hint: Any) -> Any:
    """The type of a list's items; None if the hint is not a list."""
    return (get_args(hint) or (Any,))[0] if (get_origin(hint) or hint) in _LISTS else None


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any or hint is object:
        return {}
    if hint is Entries:
        return {"type": ["array", "string"]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, types.UnionType):
        return {"anyOf": [_schema(option) for option in arguments]}
    if origin in _LISTS:
        return {"type": "array", "items": _schema(_item(hint))}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _schema(arguments[1] if arguments else Any)}
    if hint in _SCALARS:
        return {"type": _SCALARS[hint]}
    raise TypeError(f"an option of type {hint} cannot be written in YAML")


def _as_typed(node: Node, hint: Any) -> Node:
    """A scalar is text where text is wanted, whatever it looks like; and one item is a list of one."""
    item = _item(hint)
    if item is not None and not isinstance(node.children, dict):
        items = [_as_typed(child, item) for child in (node.children if node.children is not None else [node])]
        return Node([child.value for child in items], node.place, children=items)
    if hint in (str, Entries) and node.text and type(node.value) in (int, float):
        return Node(node.text, node.place, node.text)
    return node


def _convert(node: Node, hint: Any, entries: Callable[[Node], Entries], mistakes: Mistakes) -> Any:
    origin = get_origin(hint) or hint
    if hint is Entries:
        return entries(node)
    if origin in _LISTS and isinstance(node.children, list):
        items = [_convert(child, _item(hint), entries, mistakes) for child in node.children]
        return items if origin is Sequence else origin(items)
    if get_args(hint) and origin in (dict, Mapping) and isinstance(node.children, dict):
        return {
            key: _convert(child, get_args(hint)[1], entries, mistakes) for key, child in node.children.items()
        }
    if hint is date:
        if type(day := read_iso(node.value)) is not date:
            raise mistakes.add(node.place, "date_entry", value=node.value)
        return day
    return exact(node.value) if hint is Decimal else hint(node.value) if hint in (int, float) else node.value
