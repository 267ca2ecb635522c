"""A rule kind's options: their schema comes from its factory's signature, and so does their conversion."""

import contextlib
import inspect
import re
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from callvet.data.diagnostics import Place
from callvet.data.quoting import clip
from callvet.expressions.types import Kinds
from callvet.expressions.values import EvaluationError
from callvet.kinds.protocol import AnyKind, DateText, TextOrExpression
from callvet.loading import lists
from callvet.loading.structure import Structure
from callvet.reading.dates import read_iso
from callvet.reading.entries import Entries
from callvet.reading.numbers import as_decimal, exact, json_number, spelled
from callvet.sources.mistakes import Abandon, Mistakes
from callvet.sources.nodes import Node, node_of

VALUE = re.compile(r"values(?:\.[^.\s\[\]()]+)+")
_SCALARS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    date: "string",
    DateText: "string",
    TextOrExpression: "string",
}
_LISTS = (list, tuple, set, frozenset, Sequence)
_NUMBERS = (int, Decimal, Fraction)
_REFERENCE = {"type": "string", "pattern": r"^values\."}
_EXPRESSION = {"type": "string", "pattern": r"^[(\s]*[^0-9]"}


class Options:
    """The options of one rule kind. Making it raises TypeError for a signature that YAML cannot fill."""

    def __init__(self, kind: AnyKind) -> None:
        self.kind = kind
        parameters = list(inspect.signature(kind.factory).parameters.values())
        self.takes_field = bool(parameters) and parameters[0].kind <= parameters[0].POSITIONAL_OR_KEYWORD
        try:
            hints = get_type_hints(kind.factory)
            field_hint = hints.get(parameters[0].name) if self.takes_field else None
            options = parameters[self.takes_field :]
            is_positional = any(parameter.kind != parameter.KEYWORD_ONLY for parameter in options)
            if is_positional or getattr(field_hint, "__name__", "Field") != "Field":
                raise TypeError("options come after a `*`, as in `def factory(*, step: int)`")
            # A trailing underscore lets an option be named like a Python keyword.
            self._options = {
                p.name.rstrip("_"): (p.name, _without_none(hints.get(p.name, Any))) for p in options
            }
            properties = {name: _schema(hint) for name, (_, hint) in self._options.items()}
        except (TypeError, NameError) as error:
            raise TypeError(f"rule {kind.name!r}: {error}") from None
        self._required = [p.name.rstrip("_") for p in options if p.default is p.empty]
        self._structure = Structure(
            {"type": "object", "properties": properties, "additionalProperties": False}
        )

    def published(self) -> dict[str, Any]:
        """The schema for editors: it also allows `values.x` or an expression, and the first option on its own."""
        schema: dict[str, Any] = self._structure.schema | {"required": self._required}
        properties: dict[str, Any] = {
            name: {"anyOf": [option, _EXPRESSION if self.wants(name) else _REFERENCE]}
            for name, option in schema["properties"].items()
        }
        alone = list(properties.values())[:1] or [{"const": True}]
        about = (inspect.getdoc(self.kind.factory) or "").split("\n")[0]
        return {"description": about, "anyOf": [schema | {"properties": properties}, *alone]}

    def parameter(self, name: str) -> str:
        return self._options[name][0]

    def wants(self, name: str) -> Kinds:
        """What an expression may give for an option. Nothing, unless it is a number, a date or a list."""
        return _kinds(self._options[name][1]) if name in self._options else frozenset()

    def given(self, node: Node, mistakes: Mistakes) -> dict[str, Node]:
        """The node behind each option."""
        if node.value is False and bool not in [hint for _, hint in self._options.values()][:1]:
            raise mistakes.add(node.place, "kind_false", name=self.kind.name)
        return dict(self._spelled_out(node, mistakes))

    def read(
        self,
        node: Node,
        given: Mapping[str, Node],
        varying: Collection[str],
        entries: Callable[[Node], Entries],
        mistakes: Mistakes,
    ) -> dict[str, Any]:
        """The factory's keyword arguments, other than the `varying` ones."""
        typed = {
            name: _as_typed(child, self._options.get(name, ("", Any))[1]) for name, child in given.items()
        }
        whole = Node({name: child.value for name, child in typed.items()}, node.place, None, typed, node.keys)
        if self._structure.check(whole, self.kind.name, mistakes):
            raise Abandon
        for name in self._required:
            if name not in typed and name not in varying:
                raise mistakes.add(node.place, "needs_key", name=self.kind.name, key=name)
        return {
            self.parameter(name): _convert(child, self._options[name][1], entries, mistakes)
            for name, child in typed.items()
        }

    def stand_ins(self, varying: Collection[str]) -> dict[str, Entries]:
        """An empty list for each of these options that is a list of entries."""
        options = (self._options[name] for name in varying)
        return {parameter: Entries((), {}, public=False) for parameter, hint in options if hint is Entries}

    def converted(self, name: str, private: bool, value: Any) -> Any:
        """What an expression gave for an option, as the factory takes it. Raises EvaluationError."""
        hint = self._options[name][1]
        if hint is Decimal and type(value) in _NUMBERS:
            return as_decimal(value)
        if hint is Entries and isinstance(value, Entries):
            return value.hidden if private else value
        if hint is Entries and type(value) is list and all(type(item) in (str, *_NUMBERS) for item in value):
            names = (item if type(item) is str else spelled(as_decimal(item)) for item in value)
            return Entries(names, {}, public=not private)

        def entries(node: Node) -> Entries:
            listing = lists.from_node(node, public=not private)
            mistakes.extend(listing.mistakes)
            # A host's records, such as {"id": "a"}, are not entries with aliases.
            members = (m for item in node.value if isinstance(item, dict) for m in item.values())
            if not all(isinstance(member, list) for member in members):
                raise Abandon
            return listing.entries

        mistakes, node = Mistakes(), node_of(_as_json(value), Place(""))
        with contextlib.suppress(Abandon):
            found = self.read(node, {name: node}, self._required, entries, mistakes)
            if not mistakes:
                return found[self.parameter(name)]
        raise EvaluationError(f"the option {name} got a value that it cannot take")

    def _spelled_out(self, node: Node, mistakes: Mistakes) -> dict[str, Node]:
        """The options by name. The short form `multiple_of: 5` sets the first one, and `phone: true` sets none."""
        if isinstance(node.children, dict):
            return node.children
        first, (_, hint) = next(iter(self._options.items()), ("value", ("", Any)))
        if node.value is True and hint is not bool:
            return {}
        alike = [name for name, (_, other) in self._options.items() if other is hint and hint in _SCALARS]
        if len(alike) > 1 and first not in self._required:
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


def _kinds(hint: Any) -> Kinds:
    if get_origin(hint) in (Union, types.UnionType):
        # Where plain text will do, text is never an expression.
        return frozenset() if str in get_args(hint) else frozenset().union(*map(_kinds, get_args(hint)))
    if hint in (int, float, Decimal):
        return frozenset({"number"})
    if hint in (date, DateText):
        return frozenset({"date", "text", "datetime"} if hint is DateText else {"date", "text"})
    if hint is TextOrExpression:
        return frozenset({"text"})
    if hint is Entries:
        return frozenset({"list", "entries"})
    return frozenset() if _item(hint) is None else frozenset({"list", "entries", "text"})


def _as_json(value: Any) -> Any:
    if isinstance(value, Entries | list):
        return [_as_json(item) for item in (value.names if isinstance(value, Entries) else value)]
    if isinstance(value, Decimal | Fraction):
        return float(value) if (number := json_number(as_decimal(value))) is None else number
    return value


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
    """Fit a node to the option's type: a number is text where text is wanted, and one item is a list of one."""
    item = _item(hint)
    if item is not None and not isinstance(node.children, dict):
        items = [_as_typed(child, item) for child in (node.children if node.children is not None else [node])]
        return Node([child.value for child in items], node.place, children=items)
    if hint in (str, DateText, TextOrExpression, Entries) and node.text and type(node.value) in (int, float):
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
