"""Compiling a schema for jsonschema-rs, from a copy in which patterns and formats say what callvet means by them.

What the validator cannot do itself becomes a format of our own. Each subschema keeps its place in the copy.
"""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import quote

import jsonschema_rs

from callvet.data.paths import Path
from callvet.schemas import patterns
from callvet.schemas.keywords import json_pointer, reachable
from callvet.schemas.patterns import Pattern, PatternError
from callvet.schemas.spellings import has_format, other_spellings

BASE = "https://callvet.invalid/schema"  # a name only: nothing is ever fetched
_KEYS = "x-callvet-keys"  # stands for `patternProperties` whose patterns the validator cannot run
_ASCII = {"pattern": "^[\x00-\x7f]*$"}
_NEGATIONS = ("\\W", "[^", "(?!")  # with none of these, a wider `\w` can only match more

Test = Callable[[Any], bool]


class SchemaError(ValueError):
    def __init__(self, message: str, pointer: Path) -> None:
        super().__init__(message)
        self.pointer = pointer


def _never_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)


class Validators:
    """The validators of one schema and its subschemas. Raises SchemaError.

    In an `imported` schema, the word class of patterns and some formats accept all that Python's types do.
    """

    def __init__(self, raw: Any, imported: bool) -> None:
        self._imported = imported
        self._formats: dict[str, Callable[[str], bool]] = {}
        self._moved: dict[Path, str] = {}  # a place in the schema, and its own key in the copy
        self._key_tests: list[Callable[[dict[str, Any]], bool]] = []
        self._on_clock = False
        self._copy = raw
        text = json.dumps(raw)
        # `unevaluatedProperties` works only if the validator matches `patternProperties` itself.
        self._counts_keys = '"unevaluatedProperties"' in text
        if '"pattern' in text or '"format"' in text:
            self._copy = json.loads(text)
            for pointer, schema in list(reachable(self._copy)):
                self._rewrite(schema, pointer)
        try:
            self.root = self._test(jsonschema_rs.validator_for(self._copy, base_uri=BASE, **self._options))
        except jsonschema_rs.ValidationError as error:
            raise _bad_id(raw) or SchemaError(error.message, tuple(error.instance_path)) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise _bad_id(raw) or SchemaError(str(error), ()) from None

    def at(self, pointer: Path) -> Test:
        """The test of the subschema at this place."""
        text = self._place(pointer)
        return self._test(jsonschema_rs.validator_at(BASE, text, registry=self._registry, **self._options))

    def reference(self, pointer: Path) -> dict[str, Any]:
        """A `$ref` to the subschema at this place, for use with `in_draft_4`."""
        return {"$ref": f"{BASE}#{quote(self._place(pointer))}"}

    def in_draft_4(self, schema: dict[str, Any], refers: bool) -> Test:
        """The test of another schema. Where it `refers` to parts of this one, they keep their own draft."""
        if not refers:
            return jsonschema_rs.Draft4Validator(schema, pattern_options=patterns.LINEAR).is_valid
        return self._test(jsonschema_rs.Draft4Validator(schema, registry=self._registry, **self._options))

    def _place(self, pointer: Path) -> str:
        steps = list(pointer)
        for end in range(len(pointer) + 1) if self._moved else ():
            if pointer[:end] in self._moved:
                steps[end - 1] = self._moved[pointer[:end]]
        return json_pointer(steps)

    def searcher(self, text: str) -> Callable[[str], bool]:
        """A test of whether the pattern matches anywhere in a text, as it does in this schema."""
        pattern = patterns.compiled(text)
        if not self._widens(pattern):
            return pattern.search
        # Classes of all the world's letters are slow to compile, so that waits for a text that has one.
        return lambda value: (pattern if value.isascii() else patterns.compiled(text, False, True)).search(
            value
        )

    @property
    def _options(self) -> dict[str, Any]:
        options = {"validate_formats": True, "offline": True, "pattern_options": patterns.LINEAR}
        keywords = {"keywords": {_KEYS: _keyword(self._key_tests)}} if self._key_tests else {}
        return options | keywords | ({"formats": self._formats} if self._formats else {})

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry([(BASE, self._copy)], retriever=_never_fetch)

    def _test(self, validator: jsonschema_rs.Validator) -> Test:
        return patterns.on_one_clock(validator.is_valid) if self._on_clock else validator.is_valid

    def _as_format(self, test: Callable[[str], bool]) -> dict[str, Any]:
        name = f"callvet-{len(self._formats)}"
        self._formats[name] = test
        return {"format": name}

    def _rewrite(self, schema: dict[str, Any], pointer: Path) -> None:
        if isinstance(schema.get("pattern"), str):
            _add(schema, self._pattern(schema.pop("pattern"), (*pointer, "pattern")))
        if "format" in schema and (test := other_spellings(schema, self._imported)):
            _add(schema, {"anyOf": [{"format": schema.pop("format")}, self._as_format(test)]})
        if isinstance(schema.get("patternProperties"), dict):
            self._pattern_properties(schema, pointer)

    def _pattern(self, text: str, pointer: Path) -> dict[str, Any]:
        pattern = _compiled(text, pointer)
        if pattern.backtracks:
            self._on_clock = True
            return self._as_format(self.searcher(text))
        if not (pattern.is_timed or self._widens(pattern)):
            return pattern.schema
        # The validator passes what it safely can, which is nearly every valid value, and asks us about the rest.
        own = [{"maxLength": pattern.untimed_length}] * pattern.is_timed + [pattern.schema]
        if self._widens(pattern) and any(sign in text for sign in _NEGATIONS):
            own.append(_ASCII)
        return {"anyOf": [own[0] if len(own) == 1 else {"allOf": own}, self._as_format(self.searcher(text))]}

    def _pattern_properties(self, schema: dict[str, Any], pointer: Path) -> None:
        members = schema["patternProperties"]
        places = {text: (*pointer, "patternProperties", text) for text in members}
        found = {text: _compiled(text, place) for text, place in places.items()}
        looks_around = any(len(each.parts) > 1 or each.backtracks for each in found.values())
        if self._counts_keys and looks_around:
            message = "a pattern with lookaround cannot be used together with unevaluatedProperties"
            raise SchemaError(message, (*pointer, "patternProperties"))
        needs_python = looks_around or any(each.is_timed or self._widens(each) for each in found.values())
        if needs_python and not self._counts_keys:
            self._keys_in_python(schema, pointer)
            return
        schema["patternProperties"] = {}
        for text, member in members.items():
            key = found[text].parts[0][1].text
            while key in schema["patternProperties"]:  # two spellings of one pattern
                key += "(?:)"
            schema["patternProperties"][key] = member
            self._moved[places[text]] = key

    def _widens(self, pattern: Pattern) -> bool:
        return self._imported and pattern.has_words

    def _keys_in_python(self, schema: dict[str, Any], pointer: Path) -> None:
        """Take over `patternProperties`, and `additionalProperties`, which depends on what they match."""
        searches = [
            (self.searcher(text), ("patternProperties", text)) for text in schema["patternProperties"]
        ]
        declared, has_rest = schema.get("properties", ()), "additionalProperties" in schema
        for keyword in schema.keys() & {"patternProperties", "additionalProperties"}:
            member = schema[f"x-{keyword}"] = schema.pop(keyword)
            self._moved[(*pointer, keyword)] = f"x-{keyword}"
            # Nothing else would compile these now, and so find their mistakes at load.
            hidden = {"allOf": list(member.values())} if keyword == "patternProperties" else member
            _add(schema, {"anyOf": [{}, hidden] if hidden is not False else [{}]})
        tests: dict[Path, Test] = {}

        def test(value: dict[str, Any]) -> bool:
            for key, member in value.items():
                places: list[Path] = [steps for search, steps in searches if search(key)]
                if not places and has_rest and key not in declared:
                    places = [("additionalProperties",)]
                for steps in places:
                    if steps not in tests:
                        tests[steps] = self.at(pointer + steps)
                    if not tests[steps](member):
                        return False
            return True

        schema[_KEYS] = len(self._key_tests)
        self._key_tests.append(test)
        self._on_clock = True


def _bad_id(raw: Any) -> SchemaError | None:
    """The validator reports an `$id` that is no URI as a bad reference, and gives no place."""
    for pointer, schema in reachable(raw):
        if isinstance(name := schema.get("$id"), str) and not has_format("uri-reference")(name):
            return SchemaError(f"{json.dumps(name, ensure_ascii=False)} is not a URI", (*pointer, "$id"))
    return None


def _keyword(tests: list[Callable[[dict[str, Any]], bool]]) -> type:
    class Keys:
        def __init__(self, schema: Any, number: int, path: Any) -> None:
            self._test = tests[number]

        def validate(self, value: Any) -> None:
            if isinstance(value, dict) and not self._test(value):
                raise ValueError

    return Keys


def _compiled(text: str, pointer: Path) -> Pattern:
    try:
        return patterns.compiled(text)
    except PatternError as error:
        raise SchemaError(
            f"{json.dumps(text, ensure_ascii=False)} is not a pattern: {error}", pointer
        ) from None


def _add(schema: dict[str, Any], keywords: dict[str, Any]) -> None:
    if schema.keys().isdisjoint(keywords):
        schema |= keywords
    elif isinstance(schema.setdefault("allOf", []), list):  # if it is not, the validator says so
        schema["allOf"].append(keywords)
